// Requests to the server, and the token that they carry.

const tokenKey = `weir.token:${location.pathname}`;
const patience = 8000;

/** A Refusal is an answer other than 200. */
export class Refusal extends Error {
  /** @param {number} status @param {Record<string, any>} body the answer's JSON */
  constructor(status, body) {
    super(body.error ?? `status ${status}`);
    this.body = body;
    this.status = status;
  }
}

/** @param {string} token */
export const keepToken = token => sessionStorage.setItem(tokenKey, token);

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;

/** @returns {boolean} whether there was one */
export function dropToken() {
  const had = hasToken();
  sessionStorage.removeItem(tokenKey);
  return had;
}

/** Returns only an answer of 200. @param {string} route @param {RequestInit} options */
export async function request(route, options) {
  const token = sessionStorage.getItem(tokenKey);
  const response = await fetch(new URL(route, import.meta.url), { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({})); // a proxy's answer is not JSON
  throw new Refusal(response.status, body);
}

/** @typedef {Record<string, string | number | string[]>} Parameters */

/** @template T @param {string} route @param {Parameters} parameters @param {AbortSignal} [signal] in place of a time-out @returns {Promise<T>} */
export function get(route, parameters, signal = AbortSignal.timeout(patience)) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map(value => [name, String(value)]));
  return request(`${route}?${new URLSearchParams(pairs)}`, { signal }).then(response => response.json());
}

/** @template T @param {string} route @param {URLSearchParams} body @param {AbortSignal} signal @returns {Promise<T>} */
export const post = (route, body, signal) => request(route, { method: 'POST', body, signal }).then(response => response.json());

/** @param {unknown} error @returns {string} */
export const explain = error => error instanceof Refusal ? error.message : 'the server does not answer';
