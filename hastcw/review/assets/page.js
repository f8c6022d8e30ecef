// The frame: which screen is shown, and what the server is working on.
import * as add from "./add.js";
import { $, number, write } from "./dom.js";
import * as finish from "./finish.js";
import * as review from "./review.js";
import { changes, Refusal, refresh, showFault, state } from "./server.js";
import * as table from "./table.js";

const SCREENS = { add, review, table, finish };
const POLL_MS = 1000;
let current;

function route() {
  const [place, row] = location.hash.slice(1).split("/");
  const name = place === "check" ? "review" : Object.hasOwn(SCREENS, place) ? place : state.rows ? "review" : "add";
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = screen.id !== `${name}-screen`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  showFault("");
  current = SCREENS[name];
  current.open?.({ row, checking: place === "check" });
  current.draw(true);
  $(`#${name}-screen h1`).focus();
}

function drawProgress() {
  const bar = $("#progress progress");
  const isCounting = state.work === "answering" && state.pending > 0;
  const doing = { answering: "Ordering the queue…", learning: "Learning from your decisions…" }[state.work];
  $("#progress").hidden = !state.work;
  write($("#progress span"), isCounting ? `Answering: ${number(state.pending)} to go` : doing ?? "");
  if (isCounting) bar.value = 1 - state.pending / state.rows;
  else bar.removeAttribute("value");
}

async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
}

addEventListener("unhandledrejection", event => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  showFault(event.reason.message);
  scrollTo(0, 0);
});
$("#fault button").onclick = () => showFault("");
let shownFault = "";
changes.addEventListener("state", ({ detail }) => {
  drawProgress();
  if (state.fault !== shownFault) showFault((shownFault = state.fault));
  current?.draw(detail.isNews);
});
await poll();
addEventListener("hashchange", route);
route();
showFault(state.fault);
