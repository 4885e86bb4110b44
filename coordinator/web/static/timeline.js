// Draws when each instance ran. A pipeline is a bar from its start to its end, divided by
// how its drivers spent their time; the order of the parts within a bar means nothing.
import {badge, card, h, percent} from './dom.js';
import {bytes, duration, plural, sum} from './format.js';

const uses = {
  cpu: 'working', input: 'waiting for input', credit: 'waiting for a consumer', peers: 'waiting for other drivers',
  filter: 'waiting for a filter', io: 'waiting for I/O', memory: 'waiting for memory', thread: 'waiting for a thread',
};

// Skew is pointed out when the busiest has this many times the mean, of work that is at least
// this share of the query's.
const skewed = 1.4, leastSkewedShare = 0.1;

export function operatorBadges(op, brief) {
  const spilled = op.counters?.bytes_spilled;
  if (spilled > 0) return badge('spill', brief ? 'spill' : `spilled ${bytes(spilled)}`);
  return op.cpu_skew >= skewed && op.share >= leastSkewedShare && badge('skew', brief ? 'skew' : `skew ${op.cpu_skew.toFixed(1)}×`);
}

const partsOf = instance => instance.pipelines.flatMap(pipeline => pipeline.parts);
const cpuOf = instance => sum(partsOf(instance), part => part.cpu_ns);
const timeIn = (parts, use) => sum(parts, part => use === 'cpu' ? part.cpu_ns : part.waits_ns?.[use]);

export function timeline(query, instances) {
  if (instances.length === 0) return card('Timeline', null, h('p.empty', null, 'An instance is shown once it has ended.'));
  const start = instances.reduce((least, i) => Math.min(least, i.start_ns), 0);
  const length = instances.reduce((most, i) => Math.max(most, i.end_ns), query.elapsed_ns) - start;
  const span = (from, to) => ({left: percent((from - start) / length), width: percent((to - from) / length)});

  const admitted = query.planning_ns + query.queued_ns;
  const stages = [['planning', 0, query.planning_ns], ['queued', query.planning_ns, admitted], ['running', admitted, query.elapsed_ns]];
  const parts = instances.flatMap(partsOf), cpu = sum(instances, cpuOf);
  const legend = Object.entries(uses).filter(([use]) => timeIn(parts, use) > 0)
    .map(([use, label]) => h('span', null, h('i', {'data-use': use}), label));

  return card('Timeline', h('span.quiet', null, 'A row for each instance · a bar for each pipeline'), h('.timeline', null,
    h('.lane.axis', null, h(''), h('.track', null, [0, 1, 2, 3, 4].map(quarter =>
      h('span', {style: {left: percent(quarter / 4)}}, duration(length * quarter / 4)))), h('')),
    h('.lane', null, h('span.label', null, 'coordinator'), h('.track.stages', null, stages.map(([name, from, to]) =>
      h('.stage', {style: span(from, to), 'data-stage': name, title: `${name}: ${duration(to - from)}`}, to - from > length / 8 && name))), h('')),
    [...Map.groupBy(instances, i => i.fragment).values()].reverse().map(peers => h('.fragment', null, peers.map(i => lane(i, peers, span, cpu)))),
    h('.legend.quiet', null, legend)));
}

function lane(instance, peers, span, queryCPU) {
  const cpu = cpuOf(instance), skew = cpu * peers.length / sum(peers, cpuOf);
  const spilled = sum(partsOf(instance), part => part.counters?.bytes_spilled);
  return h('.lane.instance', null,
    h('span.label', {title: instance.worker}, h('b', null, instance === peers[0] && `F${instance.fragment}`), instance.worker),
    h('.track', null,
      h('.life', {style: span(instance.start_ns, instance.end_ns)}),
      instance.pipelines.map(pipeline => pipelineBar(pipeline, span))),
    h('span.notes', null,
      instance.state !== 'finished' && badge(instance.state),
      skew >= skewed && sum(peers, cpuOf) >= leastSkewedShare * queryCPU && badge('skew', `skew ${skew.toFixed(1)}×`),
      spilled > 0 && h('span', {title: `spilled ${bytes(spilled)}`}, badge('spill')),
      h('span.quiet', {title: 'CPU time'}, duration(cpu))));
}

function pipelineBar(pipeline, span) {
  const times = Object.keys(uses).map(use => [use, timeIn(pipeline.parts, use)]).filter(([, time]) => time > 0);
  const total = sum(times, ([, time]) => time);
  const title = [
    `${pipeline.parts.map(part => part.name).join(' → ')}, on ${plural(pipeline.drivers, 'driver')}`,
    ...times.map(([use, time]) => `${uses[use]}: ${duration(time)}`),
  ].join('\n');
  return h('.pipeline', {style: span(pipeline.start_ns, pipeline.end_ns), title},
    times.map(([use, time]) => h('i', {'data-use': use, style: {width: percent(time / total)}})));
}
