// Every address is relative, so each request carries the token that is in the page's own.
import { $ } from "./dom.js";

export class Refusal extends Error {}

export async function request(address, { method = "GET", body } = {}) {
  const isJson = body && !(body instanceof FormData);
  const headers = isJson ? { "Content-Type": "application/json" } : {};
  const response = await fetch(address, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => null);
  // A 403 comes from a server that was started again, and has another token.
  $("#stopped").hidden = response !== null && response.status !== 403;
  if (!$("#stopped").hidden) throw new Refusal("");
  if (response.ok) return response;
  const fault = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Refusal(fault.error), fault);
}

export const get = async (address, query = {}) => (await request(`${address}?${new URLSearchParams(query)}`)).json();
export const post = async (address, body = {}) => (await request(address, { method: "POST", body })).json();

export function showFault(message) {
  $("#fault span").textContent = message;
  $("#fault").hidden = !message;
}

/** The latest summary of the review, which every screen draws from. */
export const state = {};
export const changes = new EventTarget();

export function take(summary) {
  // A slow poll may arrive after the answer to a later decision.
  if (summary.version < state.version) return;
  const isNews = summary.version !== state.version;
  Object.assign(state, summary);
  changes.dispatchEvent(new CustomEvent("state", { detail: { isNews } }));
}

export const refresh = async () => take(await get("state"));
