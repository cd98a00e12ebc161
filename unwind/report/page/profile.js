// The stacks, and the two trees that can be made of them. flame_graph.cc writes the data.
const labels = data.labels.map(([kind, name, module, cause]) =>
    ({kind, name, module: data.modules[module] ?? '', cause: data.causes[cause]}));

// The inverse of AppendPacked().
function unpacked(text, Numbers) {
  const numbers = new Numbers(text.length);
  let size = 0;
  for (let at = 0, scale = 1; at < text.length; ++at) {
    const code = text.charCodeAt(at);
    const isLast = code >= 97;
    numbers[size] += scale * (code - (isLast ? 97 : 65));
    scale = isLast ? 1 : 26 * scale;
    if (isLast) ++size;
  }
  return numbers.subarray(0, size);
}

const nodes = unpacked(data.nodes, Int32Array);

// The nodes are in preorder, so the calls under a node are those from it up to its `ends`.
const nodeCount = nodes.length / 2;
const parents = new Int32Array(nodeCount);
const ends = new Int32Array(nodeCount);
for (let node = nodeCount - 1; node > 0; --node) {
  parents[node] = node - nodes[2 * node];
  ends[node] ||= node + 1;
  ends[parents[node]] = Math.max(ends[parents[node]], ends[node]);
}
const labelAt = (node) => nodes[2 * node + 1];

// An event's rows have these columns. A stack is known by where its row starts, since half a
// million objects would take most of a second to make. FLAW is the label of its cut or gap, or 0.
const [NODE, THREAD, FLAW, SAMPLES, WEIGHT, COLUMNS] = [0, 1, 2, 3, 4, 5];
const isCut = labels.map(({kind}) => kind === 'cut');

function rowsOf(event) {
  if (event.unpacked) return event.unpacked;
  const rows = event.unpacked = unpacked(event.rows, Float64Array);
  for (let row = 0, node = 0; row < rows.length; row += COLUMNS) {
    rows[row + NODE] = node += rows[row + NODE];
    rows[row + WEIGHT] *= event.unit;
  }
  return rows;
}

// In the order of their innermost nodes. A `thread` of null means any.
function stacksOf(rows, thread) {
  const stacks = new Int32Array(rows.length / COLUMNS);
  let size = 0;
  for (let row = 0; row < rows.length; row += COLUMNS) {
    if (thread === null || rows[row + THREAD] === thread) stacks[size++] = row;
  }
  return stacks.subarray(0, size);
}

function threadsOf(rows) {
  const threads = new Set();
  for (let row = 0; row < rows.length; row += COLUMNS) threads.add(rows[row + THREAD]);
  return threads;
}

// A box of the graph, with the stacks that pass through it. Its children are made when first
// drawn, since most boxes of a large profile are too narrow to be.
class Box {
  #children;

  constructor(rows, parent, label, stacks) {
    let samples = 0, weight = 0, cut = 0, gap = 0;
    for (let i = 0; i < stacks.length; ++i) {
      const row = stacks[i];
      const flaw = rows[row + FLAW];
      samples += rows[row + SAMPLES];
      weight += rows[row + WEIGHT];
      if (flaw === 0) continue;
      if (isCut[flaw]) cut += rows[row + WEIGHT];
      else gap += rows[row + WEIGHT];
    }
    const depth = parent ? parent.depth + 1 : 0;
    Object.assign(this, {rows, parent, label: labels[label], stacks, depth, samples, weight, cut, gap});
  }

  get children() { return this.#children ??= this.split().sort((a, b) => b.weight - a.weight); }

  // Each has a `flaw` and its `weight`, the largest first.
  flaws() {
    const {rows} = this;
    const weights = new Map();
    for (const row of this.stacks) {
      const flaw = rows[row + FLAW];
      if (flaw !== 0) weights.set(flaw, (weights.get(flaw) ?? 0) + rows[row + WEIGHT]);
    }
    return [...weights].map(([flaw, weight]) => ({flaw: labels[flaw], weight})).sort((a, b) => b.weight - a.weight);
  }

  // Of its stacks that have any of these labels, each counted once.
  weightWith(wanted) {
    const isWanted = labels.map((label) => wanted.has(label));
    const has = new Uint8Array(nodeCount);
    for (let node = 1; node < nodeCount; ++node) has[node] = has[parents[node]] || isWanted[labelAt(node)];
    return this.stacks.reduce((total, row) => total + has[this.rows[row + NODE]] * this.rows[row + WEIGHT], 0);
  }
}

// Its children are what it calls.
class CallerBox extends Box {
  constructor(rows, parent, node, stacks) {
    super(rows, parent, labelAt(node), stacks);
    this.node = node;
  }

  split() {
    const {rows, stacks} = this;
    let next = 0;
    const takeBefore = (node) => {
      const first = next;
      while (next < stacks.length && rows[stacks[next] + NODE] < node) ++next;
      return stacks.subarray(first, next);
    };
    takeBefore(this.node + 1);
    const children = [];
    for (let child = this.node + 1; next < stacks.length; child = ends[child]) {
      const taken = takeBefore(ends[child]);
      if (taken.length > 0) children.push(new CallerBox(rows, this, child, taken));
    }
    return children;
  }
}

// Its children are what calls it. `callers` has the next node outward of each stack.
class CalleeBox extends Box {
  constructor(rows, parent, label, stacks, callers = stacks.map((row) => rows[row + NODE])) {
    super(rows, parent, label, stacks);
    this.callers = callers;
  }

  split() {
    const groups = new Map();
    for (let i = 0; i < this.stacks.length; ++i) {
      const node = this.callers[i];
      if (node === 0) continue;
      let group = groups.get(labelAt(node));
      if (!group) groups.set(labelAt(node), group = {stacks: [], callers: []});
      group.stacks.push(this.stacks[i]);
      group.callers.push(parents[node]);
    }
    return [...groups].map(([label, {stacks, callers}]) => new CalleeBox(this.rows, this, label, stacks, callers));
  }
}
