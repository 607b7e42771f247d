// What an empty store offers to type. Each command works as it stands.
import { get, hasToken } from './api.js';
import { command, html } from './dom.js';

/** @type {{Dir: string, Socket: boolean, Appends: boolean}} */ let site;

/** The first call that succeeds asks the server how its store can be reached. */
export const learnSite = async () => void (site ??= await get('site', {}));

/** @param {string} text */
const quoted = text => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {...import('./dom.js').Child} children */
const step = (...children) => html('p', { class: 'quiet' }, ...children);

function byCurl() {
  const address = quoted(new URL('v1/streams/logs', location.origin + location.pathname).href);
  const token = hasToken() ? ' -H "Authorization: Bearer $WEIR_TOKEN"' : '';
  return [
    step(site.Socket ? 'Or over HTTP' : 'Over HTTP', token && ', with the token in $WEIR_TOKEN',
      location.protocol === 'https:' && ' (if the certificate is your own, name its authority in $CURL_CA_BUNDLE)', ':'),
    command(`curl${token} -d hello ${address}`),
  ];
}

export const firstRecord = () => html('div', { class: 'stack' },
  html('h3', {}, 'No stream yet'),
  step('The first record makes one.', site.Socket && ' On the server’s machine:',
    !site.Socket && !site.Appends && ' The program that has this store open appends it with Store.Append.'),
  site.Socket && command(`echo hello | streamctl ingest --dir ${site.Dir} --stream logs`),
  ...site.Appends ? byCurl() : []);

/** @param {string} [stream] whose name needs no quotes */
export const firstJob = (stream = 'logs') => html('div', { class: 'stack' },
  html('h3', {}, 'No job yet'),
  step(site.Socket ? 'This one counts the records of every ten seconds:' : 'The program that has this store open starts one with Job.Run.'),
  site.Socket && command(`streamctl run --dir ${site.Dir} --stream ${stream} --job counts --window 10s`));
