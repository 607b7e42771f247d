// The pill in the header and the banner below it, which every page has.
import { byId, html, patch } from './dom.js';

/** @param {string} title @param {import('./dom.js').Tone} tone @param {string[]} [reasons] */
export function showStatus(title, tone, reasons = []) {
  const pill = byId('connection'), banner = byId('banner');
  patch(pill, title);
  pill.className = `pill ${tone}`;
  patch(banner, html('ul', {}, ...reasons.map(reason => html('li', {}, reason))));
  banner.className = `banner ${tone}`;
  banner.hidden = !reasons.length;
}

/** @param {import('./overview/types.js').Overview} overview */
export const showVerdict = ({ Verdict }) => showStatus(Verdict.Title, Verdict.Tone, Verdict.Reasons ?? []);
