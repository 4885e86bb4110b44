// Builds elements. Every string becomes a text node or an attribute, and never markup.

function fill(node, properties, children) {
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name === 'style') {
      for (const [property, setting] of Object.entries(value)) node.style.setProperty(property, setting);
    } else if (typeof value === 'function') {
      node.addEventListener(name.slice('on'.length), value);
    } else if (value !== undefined && value !== false) {
      node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

// h('td.number', {title: '…'}, child, …) makes an element. Empty children are left out.
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split('.');
  const node = fill(document.createElement(tag || 'div'), properties, children);
  node.classList.add(...classes.filter(Boolean));
  return node;
}

export function svg(tag, properties, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), properties, children);
}

// show replaces what is in parent. Focus stays with the element that has the same data-key.
export function show(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren();
  fill(parent, null, children);
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({preventScroll: true});
}

export const percent = share => `${(100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(2)}%`;

export const card = (title, aside, ...body) => h('section.card', null, h('.card-head', null, h('h2', null, title), aside), body);

export const meter = share => h('.meter', null, h('i', {style: {width: percent(share)}}));

export const badge = (kind, text = kind) => h('span.badge', {'data-kind': kind.toLowerCase()}, text);

export const figure = (label, value, note) =>
  h('.figure', null, h('span.quiet', null, label), h('b', null, value), note && h('small.quiet', null, note));

// table takes columns of [heading, cell function, class].
export const table = (columns, rows, rowProperties = () => null) => h('.scroll', null, h('table', null,
  h('thead', null, h('tr', null, columns.map(([heading, , kind = '']) => h(`th.${kind}`, null, heading)))),
  h('tbody', null, rows.map(row =>
    h('tr', rowProperties(row), columns.map(([, cell, kind = '']) => h(`td.${kind}`, null, cell(row))))))));

export const failure = ({sqlstate, message, hint}) =>
  h('.failure', {role: 'alert'}, sqlstate && h('b', null, `${sqlstate} `), message, hint && h('.quiet', null, hint));
