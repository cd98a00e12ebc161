// Appended to a flame graph by profile_test.cc, whose steps() call these to use the page as a
// reader would. What they saw is left in place of the page, for `chromium --dump-dom`.
const seen = [];
const note = (label, text) => seen.push(`${label}: ${text}`);
const show = (id) => note(id, document.getElementById(id).innerText.replace(/\s+/g, ' '));
const click = (pattern) => [...document.querySelectorAll('button')].find((one) => pattern.test(one.textContent)).click();
const isHatched = (kind) => getComputedStyle(document.querySelector(`.box.${kind}`)).backgroundImage.includes('repeating');

function search(words) {
  document.getElementById('search').value = words;
  document.getElementById('search').dispatchEvent(new Event('input'));
}

function choose(id, text) {
  const menu = document.getElementById(id);
  menu.value = [...menu.options].find((option) => option.text.includes(text)).value;
  menu.dispatchEvent(new Event('change'));
}

// Each with its width on the screen, in percent.
function boxes() {
  const graph = document.getElementById('graph');
  const widthOf = (box) => Math.round(100 * box.offsetWidth / graph.offsetWidth);
  note('boxes', [...graph.children].map((box) => `${box.textContent} ${widthOf(box)}`).join(', '));
}

try {
  steps();
} catch (error) {
  note('error', error.stack);
}
note('scripts', document.scripts.length);
note('loaded', performance.getEntriesByType('resource').length);
document.documentElement.textContent = seen.join('\n') + '\n';
