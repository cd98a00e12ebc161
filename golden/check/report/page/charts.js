// The charts.
const VERDICTS = ['exact', 'incomplete', 'silent', 'wrong'];
const CAUSES = ['capture', 'table', 'unwinder'];

const sum = (counts) => counts.reduce((a, b) => a + b, 0);

function bar(kind, names, counts) {
  const node = element(kind);
  const parts = [];
  names.forEach((name, i) => {
    if (counts[i] === 0) return;
    const part = node.appendChild(painted('span', name));
    part.style.flex = `${100 * counts[i] / sum(counts)} 1 0`;
    parts.push(part.title = `${count(counts[i])} ${name}`);
  });
  node.setAttribute('role', 'img');
  node.setAttribute('aria-label', parts.join(', '));
  return node;
}

function breakdown(names, counts) {
  return names.map((name, i) => counts[i] && `${count(counts[i])} ${name}`).filter(Boolean)
      .join(' · ');
}

function drawChart(id, names, remark, cellsOf) {
  const rows = data.unwinders.map((unwinder) => {
    const about = unwinder.status === 'graded' ? unwinder.version : unwinder.status;
    const name = element('td', element('b', unwinder.name), element('div.quiet.small', about));
    name.title = unwinder.message;
    const isGraded = sum(unwinder.counts) > 0;
    return element('tr', name, ...isGraded ? cellsOf(unwinder) : [element('td.quiet', 'not graded')]);
  });
  byId(id).append(element('table', ...rows),
                  element('div.legend', ...names.map((name) => labelled(name, name)),
                          element('span.quiet', remark)));
}

function drawCharts() {
  drawChart('scorecard', VERDICTS, 'thin bar: weighted by how often each site ran',
            ({counts, weighted}) => [
    element('td', bar('div.bar', VERDICTS, counts), bar('div.bar.thin', VERDICTS, weighted),
            element('div.quiet.small', breakdown(VERDICTS, counts))),
    element('td.number', element('b', percent(counts[0], sum(counts))),
            element('div.quiet.small', `${percent(weighted[0], sum(weighted))} weighted`)),
  ]);
  drawChart('causes', CAUSES, '', ({culprits}) => {
    const counts = CAUSES.map((cause) => culprits.reduce(
        (total, culprit) => total + (culprit.cause === cause ? sum(culprit.counts) : 0), 0));
    if (sum(counts) === 0) return [element('td.quiet', 'no misses')];
    return [element('td', bar('div.bar', CAUSES, counts),
                    element('div.quiet.small', breakdown(CAUSES, counts))),
            element('td.number', element('b', count(sum(counts))),
                    element('div.quiet.small', data.unit))];
  });
}
