// Pages and their parameters live in the URL's fragment, as in #/streams?stream=logs, which no server's log sees.

/**
 * A page is the module page.js of a folder, which may export any of these.
 * @typedef {object} Page
 * @property {(parameters: URLSearchParams) => void} [enter] is called at each visit, and when a link or Back changes the parameters
 * @property {() => void} [leave] is called when the page is hidden
 * @property {(overview: import('./overview/types.js').Overview) => void} [update] is called before the first enter of a visit, and after each poll
 * @property {() => import('./api.js').Parameters} [wanted] adds parameters to the next poll
 */
/** @typedef {URLSearchParams | Record<string, string | number>} Parameters */

/** @param {string} page @param {Parameters} [parameters] of which empty ones are left out */
export function href(page, parameters = {}) {
  const pairs = parameters instanceof URLSearchParams ? [...parameters] : Object.entries(parameters);
  const query = String(new URLSearchParams(pairs.filter(([, value]) => value !== '').map(([name, value]) => [name, String(value)])));
  return `#/${page === 'overview' ? '' : page}${query && '?'}${query}`;
}

/** The place that the URL names. */
export function place() {
  const [, page, query] = location.hash.match(/^#\/(\w*)(?:\?(.*))?$/s) ?? [];
  return { page: page || 'overview', parameters: new URLSearchParams(query) };
}

/** Goes to a place as a link would, and enters it again if it is the present one. @param {string} page @param {Parameters} [parameters] */
export function go(page, parameters) {
  const oldURL = location.href;
  push(page, parameters);
  dispatchEvent(new HashChangeEvent('hashchange', { oldURL }));
}

/** Makes a step for Back, without entering the page. @param {string} page @param {Parameters} [parameters] */
export function push(page, parameters) {
  if (href(page, parameters) !== location.hash) history.pushState(null, '', href(page, parameters));
}

/** Changes the link, without a step for Back and without entering the page. @param {string} page @param {Parameters} [parameters] */
export const replace = (page, parameters) => history.replaceState(null, '', href(page, parameters));
