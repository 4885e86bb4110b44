// The front page: the workers, their jobs, the materialized views, and the queries.
import {call, cancelButton, poll, queryLink} from './api.js';
import {badge, card, figure, h, meter, show, svg, table} from './dom.js';
import {bytes, count, duration, moment, plural, sum} from './format.js';

const cpuSamples = 60;
const cpuHistory = new Map(); // by worker
const filter = {find: '', sort: 'newest'};

export function clusterView(signal) {
  const [figures, workers, jobs, views, queries] = [h('.figures.card'), h('.workers'), h(''), h('.views'), h('')];
  let asked = 0;
  const refresh = async () => {
    const turn = ++asked;
    const overview = await call(`overview?${new URLSearchParams(filter)}`, {signal});
    if (turn !== asked) return;
    show(figures, totals(overview));
    show(workers, overview.workers.length ? overview.workers.map(workerCard) : h('p.card.empty', null, 'No worker has joined. Start one with “quern worker”.'));
    show(jobs, jobList(overview.workers));
    show(views, viewList(overview));
    show(queries, queryList(overview));
  };
  const change = name => event => {
    filter[name] = event.target.value;
    refresh().catch(() => { /* the next poll reports it */ });
  };
  const controls = h('.controls', null,
    h('input', {type: 'search', placeholder: 'Text, user, state or trace id', 'aria-label': 'Filter', value: filter.find, oninput: change('find')}),
    h('select', {'aria-label': 'Order', onchange: change('sort')},
      ['newest', 'slowest'].map(order => h('option', {selected: order === filter.sort}, order))));
  poll(signal, refresh);
  return h('.stack', null, figures, workers, jobs, views, card('Queries', controls, queries));
}

const totals = ({levels, workers}) => [
  figure('Running', levels.running),
  figure('Queued', levels.queued),
  figure('Sessions', levels.sessions),
  figure('Workers', workers.length, plural(sum(workers, w => w.threads), 'thread')),
  figure('Memory in use', bytes(sum(workers, w => w.reserved_bytes)), `of ${bytes(sum(workers, w => w.memory_bytes))}`),
];

function workerCard(worker) {
  const samples = [...cpuHistory.get(worker.name) ?? [worker.cpu_percent], worker.cpu_percent].slice(-cpuSamples);
  cpuHistory.set(worker.name, samples);
  const points = samples.map((cpu, i) => `${100 * i / (samples.length - 1)},${100 - cpu}`).join(' ');
  const line = (label, value) => h('.line', null, h('span.quiet', null, label), h('span', null, value));
  return h('article.card.worker', null,
    h('.line', null, h('b.mono', null, worker.name), badge(worker.mode === 'Running' ? 'finished' : 'queued', worker.mode)),
    line(`CPU · ${plural(worker.threads, 'thread')}`, `${worker.cpu_percent.toFixed(0)}%`),
    svg('svg', {class: 'spark', viewBox: '0 -3 100 106', preserveAspectRatio: 'none', 'aria-hidden': true},
      svg('polygon', {points: `0,100 ${points} 100,100`}), svg('polyline', {points})),
    line('Memory', `${bytes(worker.reserved_bytes)} of ${bytes(worker.memory_bytes)}`),
    meter(worker.reserved_bytes / worker.memory_bytes),
    worker.node > 0 && line(`Node ${worker.node}`, `${plural(worker.replicas, 'region')} · leads ${worker.leads}`),
    h('small.quiet', null, `${plural(worker.instances, 'instance')} · ${plural(worker.spill_files, 'spill file')} · ${bytes(worker.free_disk_bytes)} of disk free`));
}

function jobList(workers) {
  const jobs = workers.flatMap(worker => worker.jobs.map(job => ({...job, worker: worker.name})));
  return jobs.length > 0 && card('Jobs on the workers', null, table([
    ['State', job => badge(job.state)],
    ['Job', job => job.id, 'text'],
    ['Kind', job => job.kind.toUpperCase()],
    ['Worker', job => job.worker, 'mono'],
    ['Started', job => moment(job.start)],
    ['Progress', job => meter(job.progress), 'bar'],
  ], jobs));
}

const viewTones = {current: 'finished', behind: 'running', paused: 'queued'};

function viewList({views, view_count: all}) {
  return views.length > 0 && card('Materialized views', null, table([
    ['State', v => badge(viewTones[v.state] ?? v.state, v.state)],
    ['View', v => h('span', {title: v.definition}, v.schema === 'public' ? v.name : `${v.schema}.${v.name}`), 'mono'],
    ['Mode', v => v.mode],
    ['Refresh', v => v.refresh, 'quiet'],
    ['Note', v => h('span', {title: v.last_error ?? v.reason}, v.last_error ?? v.reason), 'text'],
    ['Lag', v => v.lag_ns > 0 && duration(v.lag_ns), 'number'],
    ['Epoch', v => v.last_epoch, 'number'],
    ['Started', v => v.last_epoch_at && moment(v.last_epoch_at), 'quiet'],
    ['Time', v => v.last_epoch_ns > 0 && duration(v.last_epoch_ns), 'number'],
    ['Rows', v => count(v.rows), 'number'],
  ], views), all > views.length && h('p.empty', null, `${all - views.length} more are in system.materialized_views.`));
}

function queryList({queries, matches}) {
  if (queries.length === 0) return h('p.empty', null, filter.find ? 'No query matches.' : 'No query has run yet.');
  const longest = Math.max(...queries.map(q => q.elapsed_ns));
  return [table([
    ['State', q => badge(q.state)],
    ['Query', q => h('a', {href: queryLink(q.id), title: q.sql, 'data-key': q.id}, q.sql || q.id), 'text'],
    ['User', q => q.user],
    ['Started', q => moment(q.start), 'quiet'],
    ['Time', q => duration(q.elapsed_ns), 'number'],
    ['', q => meter(q.elapsed_ns / longest), 'bar'],
    ['CPU', q => q.cpu_ns > 0 && duration(q.cpu_ns), 'number'],
    ['Rows', q => count(q.rows), 'number'],
    ['', q => [
      q.sqlstate && badge('cancelled', q.sqlstate),
      q.bytes_spilled > 0 && badge('spill', `spilled ${bytes(q.bytes_spilled)}`),
      q.attempts > 1 && badge('queued', plural(q.attempts, 'attempt')),
      cancelButton(q),
    ], 'number'],
  ], queries), matches > queries.length && h('p.empty', null, `${matches - queries.length} more are in system.queries.`)];
}
