// Draws the boxes around the one in focus, which takes the whole width.
const NARROWEST = 2;  // In pixels.
const MOST_LEVELS = 200;  // On each side of the focus.
const MOST_BOXES = 8000;

const hashOf = (text) => [...text].reduce((hash, letter) => (31 * hash + letter.codePointAt(0)) % 1009, 0);

// A module's functions have hues near each other. Red, amber and purple are left for what is missing.
function hueOf(label) {
  return label.hue ??= (label.kind === 'kernel' ? 80 : 150 + hashOf(label.module) % 60) + hashOf(label.name) % 24;
}

function nameOf({kind, name, cause}) {
  if (kind === 'cut') return `${name} ${cause[0]}`;
  return kind === 'inferred' || kind === 'inlined' ? `${name} (${kind})` : name;
}

// Returns the buttons, each with its `box`, and whether some that are wide enough were left out.
function drawGraph(graph, focus) {
  const least = focus.weight * NARROWEST / graph.clientWidth;
  const top = Math.max(focus.depth - MOST_LEVELS, 0);
  const buttons = [];
  const draw = (box, left, width) => {
    const button = element(`button.box.${box.label.kind}`, nameOf(box.label));
    button.box = box;
    button.style.cssText = `left: ${100 * left}%; width: ${100 * width}%;` +
        `top: calc(${box.depth - top} * var(--row)); --hue: ${hueOf(box.label)};` +
        `--cut: ${100 * box.cut / box.weight}%; --flawed: ${100 * (box.cut + box.gap) / box.weight}%`;
    buttons.push(button);
    return button;
  };
  for (let box = focus.parent; box && box.depth >= top; box = box.parent) draw(box, 0, 1).classList.add('outer');
  buttons.reverse();

  let level = [[focus, 0]];
  let depth = focus.depth;
  for (; level.length > 0 && depth < focus.depth + MOST_LEVELS && buttons.length < MOST_BOXES; ++depth) {
    const next = [];
    for (let [box, start] of level) {
      draw(box, start / focus.weight, box.weight / focus.weight);
      for (const child of box.children) {
        if (child.weight < least) break;
        next.push([child, start]);
        start += child.weight;
      }
    }
    level = next;
  }
  graph.style.height = `calc(${depth - top} * var(--row))`;
  graph.replaceChildren(...buttons);
  return {buttons, hasMore: level.length > 0};
}
