// The heading, the controls, and what is said of the box that was clicked.
const CAUSES_SHOWN = 5;
const MEANINGS = {
  cut: 'Unwinding stopped here, so the outer frames of these stacks are missing.',
  gap: 'Frames may be missing here.',
  inferred: 'Its return address was lost. The code around it shows that this function was called.',
  join: 'The dump ended here. The outer frames are those of an earlier sample of the thread, which had the same call in progress.',
  merged: 'Calls that were merged to keep this page small.',
};

let root;
let focused;
let buttons = [];

const chosenEvent = () => data.events[byId('event').value];
const share = (part, whole) => `${(100 * part / whole).toFixed(2)}%`;
const verdictsOf = (box) => [['exact', 'whole', Math.max(box.weight - box.cut - box.gap, 0)],
                             ['wrong', 'cut', box.cut], ['incomplete', 'with gaps only', box.gap]];

function drawTrust() {
  byId('facts').textContent = `truestack report · ${chosenEvent().name} · ` +
      `${count(root.samples)} samples · weight ${count(root.weight)}`;
  const verdicts = verdictsOf(root);
  byId('trust').replaceChildren(...verdicts.filter(([, , weight]) => weight > 0).map(([color, , weight]) => {
    const part = painted('span', color);
    part.style.flex = `${100 * weight / root.weight} 1 0`;
    return part;
  }));
  const texts = verdicts.map(([, name, weight]) => `${percent(weight, root.weight)} ${name}`);
  byId('trust').setAttribute('aria-label', texts.join(', '));
  byId('verdicts').replaceChildren(...verdicts.map(([color], i) => labelled(color, texts[i])));
}

// A flag stays on one line, with its value.
const sentences = (text) => text.split(/(?<= )(--?[a-z][\w=,-]*(?: (?:dwarf(?:,\d+)?|fp|DIR)\b)?)/).map((part, i) => i % 2 ? element('span.code.tight', part) : part);

// `given` has the remedies that are shown already.
function causeOf({kind, cause: [name, problem, remedy]}, heading, given = new Set()) {
  const advice = given.has(remedy) ? ['The same as above.'] : sentences(remedy);
  given.add(remedy);
  return element(kind === 'cut' ? 'div.cause.of-cut' : 'div.cause', element('h3', heading + name),
                 element('p', problem), element('p', element('b', 'Remedy: '), ...advice));
}

function drawDetails(box) {
  const {label} = box;
  const row = (...cells) => element('tr', ...cells.map((text, i) => element(i ? 'td.number' : 'td', text)));
  const rows = [row('share of all', share(box.weight, root.weight)), row('samples', count(box.samples)),
                ...verdictsOf(box).map(([color, name, weight]) => row(labelled(color, name), percent(weight, box.weight)))];
  // A marker has one cause. Any other box lists those of the stacks that pass through it.
  const flaws = label.cause ? [] : box.flaws();
  const given = new Set();
  const causes = label.cause ? [causeOf(label, '')] :
      flaws.slice(0, CAUSES_SHOWN).map(({flaw, weight}) => causeOf(flaw, `${percent(weight, box.weight)} `, given));
  if (flaws.length > CAUSES_SHOWN) causes.push(element('p.quiet', '"truestack explain" lists the other causes.'));
  byId('details').replaceChildren(element('h2', nameOf(label)),
                                  element('p.quiet.small', [label.module, MEANINGS[label.kind]].filter(Boolean).join(': ')),
                                  element('table', ...rows), ...causes);
}

function markMatches() {
  const words = byId('search').value.toLowerCase();
  const wanted = new Set(words ? labels.slice(1).filter((label) => nameOf(label).toLowerCase().includes(words)) : []);
  byId('graph').classList.toggle('searching', words !== '');
  for (const button of buttons) button.classList.toggle('match', wanted.has(button.box.label));
  byId('found').textContent = words &&
      `in ${data.merged_below ? 'at least ' : ''}${share(root.weightWith(wanted), root.weight)}`;
}

function zoomTo(box) {
  focused = box;
  const drawn = drawGraph(byId('graph'), box);
  buttons = drawn.buttons;
  byId('reset').disabled = box === root;
  byId('note').textContent = [
    root instanceof CalleeBox ? 'Each function has its callers below it.' : 'Each function has its callees below it.',
    'Click one to zoom. The band under it shows how much of it is in cut stacks (red) or in stacks with a gap (amber).',
    drawn.hasMore && 'The stacks go on: click a low box to see further.',
    data.merged_below && `Calls with under ${(100 * data.merged_below).toPrecision(2)}% of the weight are merged into [rare calls].`,
  ].filter(Boolean).join(' ');
  markMatches();
  drawDetails(box);
}

function chooseStacks() {
  const thread = byId('thread').value;
  const rows = rowsOf(chosenEvent());
  const stacks = stacksOf(rows, thread === '' ? null : Number(thread));
  const isInverted = byId('invert').getAttribute('aria-pressed') === 'true';
  root = isInverted ? new CalleeBox(rows, null, 0, stacks) : new CallerBox(rows, null, 0, stacks);
  drawTrust();
  zoomTo(root);
}

// Only the threads that have samples of the event can be chosen.
function chooseEvent() {
  const sampled = threadsOf(rowsOf(chosenEvent()));
  const names = [...data.threads, `${count(data.unlisted_threads)} lighter threads`];
  const chosen = byId('thread').value;
  const options = names.map((name, i) => new Option(name, i, false, String(i) === chosen));
  byId('thread').replaceChildren(new Option('every thread', ''), ...options.filter((_, i) => sampled.has(i)));
  chooseStacks();
}

function start() {
  byId('event').append(...data.events.map(({name}, i) => new Option(name, i)));
  byId('event').hidden = data.events.length === 1;
  byId('event').onchange = chooseEvent;
  byId('thread').onchange = chooseStacks;
  byId('invert').onclick = ({target}) => {
    target.setAttribute('aria-pressed', target.getAttribute('aria-pressed') !== 'true');
    chooseStacks();
  };
  byId('reset').onclick = () => zoomTo(root);
  byId('search').oninput = markMatches;
  byId('graph').onclick = ({target: {box}}) => {
    if (!box) return;
    zoomTo(box);
    buttons.find((button) => button.box === box).focus();
  };
  byId('graph').onmouseover = ({target}) => {
    const {box} = target;
    if (box) target.title = `${nameOf(box.label)}\n${share(box.weight, root.weight)}, ${count(box.samples)} samples`;
  };
  onkeydown = ({key}) => { if (key === 'Escape') zoomTo(root); };
  onresize = () => zoomTo(focused);
  chooseEvent();
}

document.title = `truestack: ${data.subject}`;
byId('subject').textContent = data.subject;
if (data.events.length > 0) {
  start();
} else {
  document.querySelector('main').hidden = true;
  byId('facts').textContent = 'There are no samples to show.';
}
