// The data, and the one way that text gets into a page.
const data = JSON.parse(document.getElementById('data').textContent);

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString('en');
// Rounds down, so that 100% means all.
const percent = (part, whole) => `${(Math.floor(10000 * part / whole) / 100).toFixed(2)}%`;

// `kind` is a tag and its classes, such as 'td.code'. A string among the children stays text.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children);
  return node;
}

function painted(kind, color) {
  const node = element(kind);
  node.style.background = `var(--${color})`;
  return node;
}

const labelled = (color, text) => element('span', painted('span.dot', color), text);
