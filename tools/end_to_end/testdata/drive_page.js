// Appended to a report by html_test.cc. It uses the page as a reader would, and leaves what it saw
// in place of the page, for `chromium --dump-dom`.
const seen = [];
const textOf = (id) => document.getElementById(id).innerText.replace(/\s+/g, ' ');
const rowsOf = (id) => document.querySelectorAll(`#${id} tbody tr`);
const note = (label, text) => seen.push(`${label}: ${text}`);

note('scorecard', textOf('scorecard'));
note('causes', textOf('causes'));
note('rows', `${rowsOf('functions').length} and ${rowsOf('instructions').length}`);
document.querySelector('#instructions > button:last-child').click();
note('rows after more', rowsOf('instructions').length);

const search = document.getElementById('search');
search.value = decodeURIComponent(location.hash.slice(1));
search.dispatchEvent(new Event('input'));
note('functions', textOf('functions'));
[...document.querySelectorAll('#instructions tr[tabindex]')].pop().click();
note('instructions', textOf('instructions'));
note('example', textOf('example'));
note('scripts', document.scripts.length);
note('loaded', performance.getEntriesByType('resource').length);
document.documentElement.textContent = seen.join('\n') + '\n';
