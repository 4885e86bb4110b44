// The SQL box. It is built once, so a script goes on while another view is shown.
import {call, queryLink} from './api.js';
import {card, failure, h, show, table} from './dom.js';
import {duration, plural} from './format.js';

const editor = h('textarea', {
  rows: 8, spellcheck: 'false', 'aria-label': 'SQL',
  placeholder: 'SELECT elapsed_ms, query FROM system.queries ORDER BY 1 DESC LIMIT 10',
  onkeydown: event => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && !running) run();
  },
});
const button = h('button.primary', {onclick: () => running ? running.abort() : run()}, 'Run');
const results = h('.stack.results', {'aria-live': 'polite'});
const view = h('.stack', null,
  card('SQL', h('.controls', null, h('span.quiet', null, 'Each run is a new session · Ctrl+Enter'), button), editor), results);

let running = null;

export const consoleView = () => view;

export function edit(sql) {
  editor.value = sql;
  location.hash = '#/sql';
}

async function run() {
  const sql = editor.value || editor.placeholder;
  running = new AbortController();
  button.textContent = 'Cancel';
  show(results, h('p.card.empty', null, 'Running…'));
  try {
    const outcome = await call('sql', {body: {sql}, signal: running.signal});
    show(results, outcome.results.map(resultCard), outcome.error && failure(outcome.error));
    if (outcome.error?.position && editor.value === sql) pointAt(outcome.error.position - 1);
  } catch (error) {
    show(results, failure(running.signal.aborted ? {message: 'Cancelled.'} : error));
  }
  running = null;
  button.textContent = 'Run';
}

// pointAt selects the word at an offset in UTF-8.
function pointAt(offset) {
  const start = new TextDecoder().decode(new TextEncoder().encode(editor.value).slice(0, offset)).length;
  editor.focus();
  editor.setSelectionRange(start, start + editor.value.slice(start).match(/^\w+|^.?/)[0].length);
}

const numeric = /^(smallint|integer|bigint|real|double precision|numeric(\(.*\))?)$/;

function resultCard(result) {
  const cut = result.count > result.rows.length ? `the first ${result.rows.length} shown · ` : '';
  const aside = h('.controls', null, h('span.quiet', null, cut, duration(result.elapsed_ns)),
    result.query && h('a.button', {href: queryLink(result.query)}, 'Profile'));
  if (!result.columns) return card(result.tag, aside);
  if (result.tag === 'EXPLAIN') return card('Plan', aside, h('pre.plan-text', null, result.rows.join('\n')));
  return card(plural(result.count, 'row'), aside, table(result.columns.map((column, i) => [
    [column.name, h('small', null, column.type)],
    row => row[i] ?? h('i.quiet', null, 'NULL'),
    numeric.test(column.type) ? 'number' : 'value',
  ]), result.rows));
}
