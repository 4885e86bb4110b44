// Talks to the coordinator.
import {h} from './dom.js';

// call resolves to the reply. It rejects with {sqlstate, message, hint}, or an Error.
export async function call(path, {body, signal} = {}) {
  const post = body && {method: 'POST', headers: {'Content-Type': 'application/json'}, body: JSON.stringify(body)};
  // Origin and path leave out any user:password@ of the address bar, which fetch refuses.
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), {signal, ...post});
  if (response.headers.get('Content-Type') !== 'application/json') throw new Error(await response.text());
  const reply = await response.json();
  if (!response.ok) throw reply.error;
  return reply;
}

const pollMilliseconds = 1000;

let pressed = false;
addEventListener('pointerdown', () => { pressed = true; });
for (const event of ['pointerup', 'pointercancel', 'blur']) addEventListener(event, () => { pressed = false; });

// poll calls refresh until it returns false or signal aborts. It pauses while the tab is
// hidden, and while redrawing would swallow a click or a selection.
export async function poll(signal, refresh) {
  const trouble = document.getElementById('trouble');
  for (let first = true; !signal.aborted; first = false) {
    try {
      if (first || !(document.hidden || pressed || getSelection().type === 'Range')) {
        const again = await refresh();
        trouble.textContent = '';
        if (again === false) return;
      }
    } catch (error) {
      if (!signal.aborted) trouble.textContent = `Out of date: ${error.message}`;
    }
    await new Promise(resolve => setTimeout(resolve, pollMilliseconds));
  }
}

export const ended = query => ['finished', 'failed', 'cancelled'].includes(query.state);

export const queryLink = id => `#/query/${encodeURIComponent(id)}`;

export function cancelButton(query) {
  const cancel = async event => {
    event.target.disabled = true;
    try {
      await call(`queries/${encodeURIComponent(query.id)}/cancel`, {body: {}});
    } catch (error) {
      document.getElementById('trouble').textContent = error.message;
    }
  };
  return !ended(query) && h('button.cancel', {onclick: cancel, 'data-key': `cancel ${query.id}`}, 'Cancel');
}
