// The forms that go to an offset or a time, and that search. They only change the link.
import { byId, showError } from '../dom.js';
import * as format from '../format.js';
import { go, place } from '../router.js';

/** @type {HTMLFormElement} */ const goForm = byId('records-go');
/** @type {HTMLFormElement} */ const searchForm = byId('records-search');

/** @param {HTMLFormElement} form @param {string} name */
const field = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
const kind = field(goForm, 'kind'), target = field(goForm, 'place'), key = field(searchForm, 'key'), text = field(searchForm, 'text');

const search = () => ({ stream: place().parameters.get('stream') ?? '', key: key.value, text: text.value });
const hint = () => target.placeholder = kind.value === 'offset' ? '0 is the first' : `-15m, 10:30 or ${format.date(Date.now())} 10:30`;

hint();
kind.addEventListener('change', hint);
goForm.addEventListener('submit', event => {
  event.preventDefault();
  const typed = target.value.trim(), offset = typed.replaceAll(/[,_\s]/g, '');
  if (kind.value !== 'offset') go('streams', { ...search(), time: format.readTime(typed), clock: kind.value === 'own' ? 'own' : '' });
  else if (/^\d{1,15}$/.test(offset)) go('streams', { ...search(), offset });
  else showError(byId('records-notes'), 'An offset is a whole number from 0 up. For a time, choose one under “Go to”.');
});
searchForm.addEventListener('submit', event => {
  event.preventDefault();
  go('streams', search());
});

/** @param {import('./types.js').Search} shown */
export function fillFinders(shown) {
  key.value = shown.key;
  text.value = shown.text;
}
