// The heading, the programs, the changes from a baseline, and the controls.
function drawPrograms() {
  const rows = data.unwinders.flatMap(({name, programs}) => programs.map((one) => [name, ...one]));
  byId('suite').hidden = new Set(rows.map(([, program]) => program)).size < 2;
  // The worst come first.
  rows.sort(([, , a], [, , b]) => b[3] + b[2] - a[3] - a[2] || b[1] - a[1]);
  const headings = [element('th', 'program'), element('th', 'unwinder'),
                    ...['exact', 'incomplete', 'silent', 'wrong'].map((text) => element('th.number', text))];
  drawList(byId('programs'), headings, rows, ([unwinder, program, counts]) =>
      element('tr', element('td.code', program), element('td', unwinder),
              ...counts.map((number) => element('td.number', count(number)))));
}

function drawChanges() {
  const compared = data.unwinders.filter((unwinder) => unwinder.changes);
  byId('baseline').hidden = compared.length === 0;
  const changes = compared.flatMap(({name, changes}) => changes.map((change) => [name, ...change]));
  if (changes.length === 0) return byId('changes').append('No function has changed.');
  const headings = ['unwinder', 'change', 'function', data.unit].map((text) => element('th', text));
  drawList(byId('changes'), headings, changes, ([unwinder, kind, module, name, text]) =>
      element('tr', element('td', unwinder), element(`td.${kind}`, kind),
              element('td.code', `${module} ${name}`), element('td.small', text)));
}

function drawMisses(unwinder) {
  const wanted = byId('reason').value;
  const words = byId('search').value.toLowerCase();
  const culprits = unwinder.culprits.filter(({name, module, reason}) =>
      (wanted === '' || reason === wanted) &&
      (name.toLowerCase().includes(words) || data.texts[module].toLowerCase().includes(words)));
  byId('panes').hidden = culprits.length === 0;
  byId('nothing').hidden = culprits.length > 0;
  byId('nothing').textContent = unwinder.culprits.length > 0 ? 'No function matches.' :
      sum(unwinder.counts) > 0 ? 'Every stack is exact.' : `Not graded. ${unwinder.message}`;
  if (culprits.length > 0) drawFunctions(unwinder, culprits);
}

function chooseUnwinder(unwinder, button) {
  for (const other of byId('unwinders').children) other.setAttribute('aria-pressed', other === button);
  const totals = new Map();
  for (const {reason, counts} of unwinder.culprits)
    totals.set(reason, (totals.get(reason) ?? 0) + sum(counts));
  byId('reason').replaceChildren(
      new Option('every cause', ''),
      ...[...totals].map(([reason, total]) => new Option(`${reason} (${count(total)})`, reason)));
  byId('reason').onchange = byId('search').oninput = () => drawMisses(unwinder);
  drawMisses(unwinder);
}

document.title = `truestack: ${data.subject}`;
byId('subject').textContent = data.subject;
byId('facts').textContent = `truestack check · ${data.arch} · ${data.capture} · ` +
    `${count(data.graded)} ${data.unit} · ${count(data.instructions)} instructions ran`;
byId('guest').textContent = data.guest;
byId('problems').hidden = data.problems.length === 0;
byId('problems').append(...data.problems.map((text) => element('li', `Failed: ${text}.`)));
drawCharts();
drawPrograms();
drawChanges();
for (const unwinder of data.unwinders) {
  const button = byId('unwinders').appendChild(element('button', unwinder.name));
  button.onclick = () => chooseUnwinder(unwinder, button);
}
const firstWithMisses = data.unwinders.findIndex(({culprits}) => culprits.length > 0);
byId('unwinders').children[Math.max(firstWithMisses, 0)].click();
