// Shows the page that the URL names, and polls the store while the tab is visible.
import { dropToken, explain, get, keepToken, Refusal } from './api.js';
import { learnSite } from './commands.js';
import { byId, patch } from './dom.js';
import { keepTablesFitting } from './fit.js';
import * as format from './format.js';
import { pollNow, polls } from './poll.js';
import { href, place } from './router.js';
import { showStatus, showVerdict } from './status.js';

/** @import { Overview } from './overview/types.js' */
/** @import { Page } from './router.js' */

const main = document.getElementsByTagName('main')[0], nav = document.getElementsByTagName('nav')[0], login = byId('login');
const tabs = [...nav.getElementsByTagName('a')];
/** @type {HTMLInputElement} */ const token = byId('token');
/** @type {Page | undefined} */ let page;
/** @type {Overview | undefined} */ let latest;
let entered = false, timer = 0, asked = 0, answeredAt = 0;

function leave() {
  if (entered) page?.leave?.();
  entered = false;
  for (const dialog of document.getElementsByTagName('dialog')) dialog.close();
}

async function route() {
  const hash = location.hash, tab = tabs.find(tab => tab.dataset.page === place().page) ?? tabs[0];
  /** @type {Page} */ const next = await import(`./${tab.dataset.page}/page.js`);
  if (hash !== location.hash) return;
  tab.hash = href(tab.dataset.page ?? '');
  if (next === page && entered) return page.enter?.(place().parameters);
  leave();
  page = next;
  for (const other of tabs) {
    other.ariaCurrent = other === tab ? 'page' : null;
    byId(`page-${other.dataset.page}`).hidden = other !== tab;
  }
  document.title = tab === tabs[0] ? 'weir' : `${tab.text} · weir`;
  scrollTo(0, 0);
  if (latest && !page.wanted) showPage(latest); // the next poll may take long, or fail
  pollNow();
}

/** @param {Overview} overview */
function show(overview) {
  answeredAt = Math.floor(Date.now() / 1000) * 1000;
  main.hidden = nav.hidden = false;
  main.classList.remove('stale');
  patch(byId('dir'), byId('dir').title = overview.Dir);
  showVerdict(overview);
  showPage(latest = overview);
}

/** @param {Overview} overview */
function showPage(overview) {
  page?.update?.(overview);
  if (entered) return;
  entered = true;
  page?.enter?.(place().parameters);
}

/** @param {unknown} error */
function showProblem(error) {
  if (!(error instanceof Refusal && error.status === 401)) {
    const age = answeredAt ? ` The figures below are from ${format.moment(answeredAt)}.` : '';
    main.classList.add('stale');
    return showStatus('offline', 'bad', [`No connection: ${explain(error)}.${age} Retrying.`]);
  }
  showStatus('locked', '');
  leave();
  latest = undefined;
  byId('login-error').hidden = !dropToken();
  main.hidden = nav.hidden = true;
  login.hidden = false;
  token.focus();
}

/** An answer grows with the number of streams, so a store with thousands is asked less often. */
const pause = () => Math.min(Math.max(latest?.Streams?.length ?? 0, 1000), 5000);

async function poll() {
  clearTimeout(timer);
  const mine = ++asked;
  if (document.hidden || !login.hidden) return;
  const finish = await learnSite().then(() => get('overview', page?.wanted?.() ?? {}))
    .then(overview => () => show(overview), error => () => showProblem(error));
  if (mine !== asked) return;
  timer = setTimeout(poll, pause());
  finish();
}

polls.addEventListener('wanted', poll);
document.addEventListener('visibilitychange', poll);
addEventListener('hashchange', ({ oldURL }) => {
  const left = tabs.find(tab => tab.ariaCurrent);
  if (left && oldURL) left.hash = new URL(oldURL).hash || '#/'; // its tab leads back to where the reader was
  route();
});
login.addEventListener('submit', event => {
  event.preventDefault();
  keepToken(token.value.trim());
  token.value = '';
  login.hidden = true;
  poll();
});
patch(byId('zone'), `Times in ${format.zoneName()}`);
keepTablesFitting(main);
route();
