// The three panes: functions, their instructions, and one sample's chains.
const PAGE_ROWS = 200;

const MEANINGS = {
  'stack-bytes': 'The capture has too few stack bytes for this step.',
  'register': 'The capture lacks a register that this step needs.',
  'missing-file': 'The recorded file was not found.',
  'wrong-file': 'The file that was found is not the one that was recorded.',
  'no-table': 'No unwind table describes this instruction.',
  'wrong-table': 'The unwind table disagrees with execution.',
  'unwinder': 'Nothing stood in the way of this step.',
};

// Draws a page of rows at a time, from about `first`, so that a long list costs no more than a short.
function drawList(pane, headings, items, rowOf, first = 0) {
  let begin = first < PAGE_ROWS / 2 ? 0 : first - 20;
  let end = begin;
  const body = element('tbody');
  const earlier = element('button', 'Show earlier');
  const later = element('button');
  earlier.onclick = () => {
    const from = Math.max(begin - PAGE_ROWS, 0);
    body.prepend(...items.slice(from, begin).map(rowOf));
    begin = from;
    earlier.hidden = begin === 0;
  };
  later.onclick = () => {
    body.append(...items.slice(end, end + PAGE_ROWS).map(rowOf));
    end += PAGE_ROWS;
    later.textContent = `Show more (${count(items.length - end)} left)`;
    later.hidden = end >= items.length;
  };
  earlier.hidden = begin === 0;
  later.onclick();
  pane.replaceChildren(earlier, element('table', element('thead', element('tr', ...headings)), body),
                       later);
  pane.scrollTop = 0;
  return body.children[first - begin];
}

function choosable(row, choose) {
  row.tabIndex = 0;
  row.onclick = () => {
    row.parentNode.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
    row.setAttribute('aria-selected', 'true');
    choose();
  };
  row.onkeydown = (event) => event.key === 'Enter' && row.click();
  return row;
}

function drawFunctions(unwinder, culprits) {
  const headings = [element('th.number', data.unit), element('th', 'function'), element('th', 'cause')];
  drawList(byId('functions'), headings, culprits, (culprit) => {
    const path = data.texts[culprit.module];
    const name = element('td', element('div.code', culprit.name),
                         element('div.quiet.code', path.split('/').pop()));
    name.title = path;
    const row = element('tr', element('td.number', count(sum(culprit.counts))), name,
                        element('td.tight.small', labelled(culprit.cause, culprit.reason)));
    return choosable(row, () => drawInstructions(unwinder, culprit));
  }).click();
}

function drawInstructions(unwinder, culprit) {
  const lines = new Map([...culprit.code, ...culprit.missed].map((line) => [line[0], line]));
  const sorted = [...lines.values()].sort(([a], [b]) => a.length - b.length || (a < b ? -1 : 1));
  const headings = [element('th.number', data.unit), element('th', 'address'),
                    element('th', 'instruction')];
  const pane = byId('instructions');
  const largest = drawList(pane, headings, sorted, (line) => {
    const [address, text, counts] = line;
    const row = element(counts ? 'tr' : 'tr.quiet',
                        element('td.number.code', counts ? count(sum(counts)) : ''),
                        element('td.code.tight', address), element('td.code', data.texts[text]));
    return counts ? choosable(row, () => drawExample(unwinder, culprit, line)) : row;
  }, sorted.indexOf(culprit.missed[0]));
  largest.click();
  pane.scrollTop = largest.offsetTop - pane.clientHeight / 3;
}

function drawExample(unwinder, culprit, [address, text, counts, sample, ...numbers]) {
  const [note, tableRule, trueRule, firstFrames, outerFrames] = numbers.map((i) => data.texts[i]);
  const ruleRow = (label, rule) => element('tr', element('td.quiet.tight', label),
                                           element('td.code', rule.replaceAll(' = ', '\xa0=\xa0')));
  const chains = (firstFrames + outerFrames).split('\n').slice(0, -1).map((line) => {
    const [truth, unwound] = line.split('\t');
    const kind = {'!': 'td.code.false', '-': 'td.code.quiet'}[unwound[0]] ?? 'td.code';
    return element('tr', element('td.code', truth),
                   element(kind, unwound[0] === '!' ? `✗ ${unwound.slice(2)}` : unwound.slice(2)));
  });
  byId('example').replaceChildren(
      element('h3', culprit.name),
      element('p.code', `${address}: ${data.texts[text]}`),
      element('p', labelled(culprit.cause, MEANINGS[culprit.reason]), element('div.quiet', note)),
      tableRule && element('table', ruleRow('table', tableRule), ruleRow('execution', trueRule)),
      element('p.quiet.small', `${breakdown(VERDICTS, counts)}. This is sample ${sample}.`),
      element('table.chains', element('tr', element('th', 'truth'), element('th', unwinder.name)),
              ...chains));
}
