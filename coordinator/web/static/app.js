// Shows the view that the address names. A view's signal aborts when it is left.
import {call} from './api.js';
import {clusterView} from './cluster.js';
import {consoleView} from './console.js';
import {queryView} from './query.js';

let leave = new AbortController();

function route() {
  leave.abort();
  leave = new AbortController();
  const [, view, id] = location.hash.split('/');
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.hash === (view === 'sql' ? '#/sql' : '#/') ? 'page' : null;
  }
  const page = view === 'sql' ? consoleView() : view === 'query' && id ? queryView(id, leave.signal) : clusterView(leave.signal);
  document.querySelector('main').replaceChildren(page);
  page.querySelector('textarea')?.focus();
}

addEventListener('hashchange', route);
route();
call('overview').then(
  ({user, version}) => { document.getElementById('who').textContent = `${user} · ${version}`; },
  () => { /* the view reports it */ });
