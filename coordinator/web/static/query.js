// One query: its figures, its plan, its timeline and its operators.
import {call, cancelButton, ended, poll} from './api.js';
import {edit} from './console.js';
import {badge, card, failure, figure, h, meter, show, table} from './dom.js';
import {bytes, count, duration, moment, plural, sum} from './format.js';
import {planGraph} from './graph.js';
import {operatorBadges, timeline} from './timeline.js';

const hottestShown = 6;

// queryView takes the id as it is in the address, escaped.
export function queryView(id, signal) {
  const [head, body] = [h('.stack'), h('')];
  let drawn;
  poll(signal, async () => {
    try {
      const page = await call(`queries/${id}`, {signal});
      show(head, summary(page));
      const shape = `${page.operators.length} ${page.instances.length} ${page.query.state}`;
      if (shape !== drawn) show(body, page.operators.length > 0 && profile(page));
      drawn = shape;
      return !ended(page.query);
    } catch (error) {
      if (!error.sqlstate) throw error;
      show(head, failure(error));
      return false;
    }
  });
  return h('.stack', null, head, body);
}

function summary({query, progress}) {
  const about = [query.user, query.application, moment(query.start), query.trace_id && `trace ${query.trace_id}`];
  const controls = h('.controls', null, h('span.quiet', null, about.filter(Boolean).join(' · ')),
    cancelButton(query), h('button', {onclick: () => edit(query.sql), 'data-key': 'edit'}, 'Open in SQL'));
  return [
    card([badge(query.state), h('span.mono', null, query.id)], controls,
      h('pre.sql', null, query.sql),
      query.state === 'running' && meter(progress),
      h('.figures', null,
        figure('Time', duration(query.elapsed_ns), `${duration(query.planning_ns)} planning`),
        figure('CPU', duration(query.cpu_ns), `on ${plural(query.workers, 'worker')}`),
        figure('Rows', count(query.rows), query.attempts > 1 && `after ${plural(query.attempts, 'attempt')}`),
        figure('Read', bytes(query.bytes_read)),
        figure('Exchanged', bytes(query.bytes_sent)),
        figure('Peak memory', bytes(query.peak_memory_bytes)),
        figure('Spilled', bytes(query.bytes_spilled)))),
    query.sqlstate && failure({sqlstate: query.sqlstate, message: query.error}),
  ];
}

function profile({query, operators, instances}) {
  const total = sum(operators, op => op.cpu_ns);
  for (const op of operators) {
    op.share = total > 0 ? op.cpu_ns / total : 0;
    // A Send has no output of its own, so it shows what it was given.
    if (op.kind === 'Send') op.rows = operators.find(source => source.id === op.sources[0]).rows;
  }
  const hottest = operators.filter(op => op.cpu_ns > 0).sort((a, b) => b.cpu_ns - a.cpu_ns).slice(0, hottestShown);
  const inspector = h('.inspector');
  const select = op => {
    for (const element of view.querySelectorAll('[data-node]')) element.classList.toggle('selected', element.dataset.node === `${op.id}`);
    show(inspector, operatorCard(op));
  };
  const view = h('.profile', null,
    card('Plan', h('span.quiet', null, 'Rows flow up · colour is CPU time'), planGraph(operators, select)),
    h('.stack', null,
      timeline(query, instances),
      hottest.length > 0 && card('Where the CPU went', null, table([
        ['Operator', op => op.title, 'text'],
        ['', op => operatorBadges(op), 'number'],
        ['Rows', op => count(op.rows), 'number'],
        ['CPU', op => duration(op.cpu_ns), 'number'],
        ['', op => meter(op.share), 'bar'],
      ], hottest, op => ({'data-node': op.id, onclick: () => select(op)}))),
      inspector));
  select(hottest[0] ?? operators[0]);
  return view;
}

function operatorCard(op) {
  const facts = [
    ['rows', op.rows.toLocaleString('en')],
    ['estimated rows', count(op.estimated_rows)],
    ['CPU', duration(op.cpu_ns)],
    ['peak memory', bytes(op.peak_memory_bytes)],
    ...op.instances > 1 ? [['row skew', `${op.row_skew.toFixed(2)}×`], ['CPU skew', `${op.cpu_skew.toFixed(2)}×`]] : [],
    ...Object.entries(op.waits_ns ?? {}).map(([reason, waited]) => [`${reason} wait`, duration(waited)]),
    ...Object.entries(op.counters ?? {}).map(([name, n]) => [name.replaceAll('_', ' '), name.includes('bytes') ? bytes(n) : count(n)]),
  ];
  return card(op.kind, h('span.quiet', null, `node ${op.id} · fragment ${op.fragment} · ${plural(op.instances, 'instance')}`),
    h('pre.sql', null, [op.title, ...op.details ?? []].join('\n')),
    h('.facts', null, facts.map(([label, value]) => h('.line', null, h('span.quiet', null, label), h('span', null, value)))));
}
