// The queue: one row at a time. The next is shown only once the server has the decision on disk.
import { $, ask, conceptButton, element, fill, isShortcut, meter, number, plural, write } from "./dom.js";
import { pick } from "./picker.js";
import { get, post, refresh, showFault, state, take } from "./server.js";

const ON_A_CARD = ["#confirm", "#search", "#wider", "#new", "#skip"];
const SETTLE_MS = 700;
let card = null, ticked = new Set(), checking = false, isBusy = false, opened = 0;

export async function open(place) {
  checking = place.checking;
  write($("#review-screen h1"), checking ? "Check the sample" : "Review");
  write($("#saved"), "");
  card = null;
  $("#card").hidden = $("#nothing").hidden = true;
  const asked = ++opened;
  isBusy = true;
  try {
    const found = await (place.row ? get(`rows/${place.row}`) : get("next", { checking }));
    if (asked === opened) show(found);
  } finally {
    isBusy = false;
  }
}

export async function draw(isNews) {
  const { check } = state;
  const counts = [[state.decided, "reviewed"], [state.waiting, "to review"], [state.accepted, "accepted"], [state.skipped, "skipped"]];
  const tally = counts.filter(([count], place) => count || place < 2).map(([count, status]) => `${number(count)} ${status}`.replaceAll(" ", "\u00a0"));
  write($("#tally"), checking ? `${number(check.done)} of ${plural(check.size, "row")} checked` : tally.join(" · "));
  $(".learning").hidden = checking;
  $("#learn").disabled = Boolean(state.work || state.cannot_learn || !state.unlearned);
  write($("#learned"), state.cannot_learn || learningNote());
  $("#undo").disabled = state.last === null;
  const isFree = () => !isBusy && !$("dialog[open]");
  if (!isFree() || (card ? card.model === state.model : !isNews)) return;
  const before = card, found = await (card ? get(`rows/${card.row}`) : get("next", { checking }));
  if (card !== before || !isFree()) return;
  show(found);
  if (!before) return;
  // A key that is already on its way was meant for the old answers.
  write($("#saved"), "The model has learned. These are its new answers.");
  isBusy = true;
  setTimeout(() => (isBusy = false), SETTLE_MS);
}

function learningNote() {
  if (state.unlearned) return `${number(state.unlearned)} not learned yet`;
  return state.decided ? "All learned" : "";
}

function show(next) {
  card = next;
  $("#card").hidden = !card;
  $("#nothing").hidden = Boolean(card);
  for (const action of ON_A_CARD) $(action).disabled = !card;
  if (!card) return showNothing();
  ticked = new Set(card.chosen);
  $("#wider").disabled = !card.wider.length;
  for (const subject of document.querySelectorAll(".subject")) write(subject, card.title);
  fill($("#input"), inputParts());
  fill($("#evidence"), evidenceParts());
  $("#evidence").hidden = !$("#evidence").children.length;
  drawAnswers();
}

function showNothing() {
  const link = (href, text) => element("a", { className: "button primary", href }, text);
  let parts = ["Nothing is left to review", "Your table is ready.", link("#finish", "Finish")];
  if (state.pending || (checking && state.work)) parts = ["The answers are on their way", "The first one will appear here."];
  else if (state.rows === state.unreadable) parts = ["Nothing to review yet", "Add something for the model to answer.", link("#add", "Add")];
  else if (checking) parts = ["The sample is checked", "", link("#finish", "See the accuracy")];
  else if (state.skipped) parts[1] = `You skipped ${plural(state.skipped, "row")}, which you can open from the table.`;
  for (const [place, part] of [...$("#nothing").children].entries()) fill(part, parts[place]);
}

function inputParts() {
  const remark = text => text && element("p", { className: "warning" }, text);
  const photo = card.photo && element("img", { src: `rows/${card.row}/photo`, alt: `The photo ${card.title}` });
  return [
    element("small", {}, `Row ${number(card.row + 1)}`, card.photo && ` · ${card.title}`),
    photo ? element("a", { href: photo.src, target: "_blank", title: "Open it larger" }, photo) : element("blockquote", { dir: "auto" }, card.title),
    card.cells.length > 0 && element("dl", {}, card.cells.flatMap(([heading, cell]) => [element("dt", {}, heading), element("dd", {}, cell)])),
    ...card.remarks.map(remark),
  ];
}

function evidenceParts() {
  const largest = Math.max(...card.evidence.flatMap(side => side.reasons.map(([, amount]) => Math.abs(amount))), 1e-9);
  const reason = ([name, amount]) => element("li", { className: amount < 0 ? "against" : "" },
    element("span", {}, name), meter(Math.abs(amount) / largest), `${amount < 0 ? "−" : "+"}${Math.abs(amount).toFixed(1)}`);
  return card.evidence.flatMap(side => [element("h3", {}, side.title), element("ul", {}, side.reasons.map(reason))]);
}

function drawAnswers() {
  fill($("#answers ol"), card.candidates.map((concept, place) =>
    element("li", {}, conceptButton(concept, () => choose(concept), place < 9 ? String(place + 1) : null))));
  drawTicks();
}

function drawTicks() {
  for (const [place, button] of document.querySelectorAll("#answers .concept").entries()) {
    const isTicked = ticked.has(card.candidates[place].id);
    button.classList.toggle("ticked", isTicked);
    button[state.multi_label ? "ariaPressed" : "ariaCurrent"] = String(isTicked);
  }
  write($("#confirm span"), ticked.size ? "Confirm" : "None of these");
}

/** With one label a row, a choice is the decision. With several, it is ticked or unticked until Confirm. */
function choose(concept) {
  if (!concept || isBusy) return;
  if (!state.multi_label) return decide({ labels: [concept.id] });
  if (!ticked.delete(concept.id)) {
    ticked.add(concept.id);
    for (const below of card.candidates.filter(({ path }) => path[concept.path.length] === concept.name)) ticked.delete(below.id);
  }
  if (card.candidates.some(({ id }) => id === concept.id)) return drawTicks();
  card.candidates.push(concept);
  drawAnswers();
}

const decide = decision => send("decisions", { row: card.row, replaces: card.decision, checking, ...decision });

/** Keys that are pressed meanwhile are dropped: they would decide a row that nobody has seen. */
async function send(address, body) {
  if (isBusy) return;
  isBusy = true;
  try {
    const reply = await post(address, body);
    showFault("");
    take(reply.state);
    write($("#saved"), reply.message);
    history.replaceState(null, "", checking ? "#check" : "#review");
    show(reply.card);
    $("#review-screen h1").focus({ preventScroll: true }); // so that Enter confirms, whichever button was pressed last
    scrollTo(0, 0);
  } finally {
    isBusy = false;
  }
}

async function addClass() {
  let parent = card.new_under;
  const drawParent = () => {
    write($("#class-parent"), parent?.name ?? "nothing else in the ontology");
    $("#no-parent").hidden = !parent;
    $("#class-name").focus();
  };
  $("#class-form").reset();
  $("#class-fault").hidden = true;
  drawParent();
  $("#change-parent").onclick = async () => {
    parent = await pick("What is it a kind of?") ?? parent;
    drawParent();
  };
  $("#no-parent").onclick = () => {
    parent = null;
    drawParent();
  };
  return choose(await ask($("#class-dialog"), added => {
    $("#class-form").onsubmit = event => {
      event.preventDefault();
      get("new-class", { name: $("#class-name").value, parent: parent?.id ?? "" }).then(added, fault => {
        write($("#class-fault"), fault.message || "hastcw has stopped.");
        $("#class-fault").hidden = false;
      });
    };
  }));
}

$("#confirm").onclick = () => decide({ labels: [...ticked] });
$("#skip").onclick = () => decide({ labels: null });
$("#undo").onclick = () => send("undo", { decision: state.last });
$("#search").onclick = async () => choose(await pick("Search the ontology"));
$("#wider").onclick = async () => choose(await pick("Choose a wider concept", card.wider));
$("#new").onclick = addClass;
$("#learn").onclick = async () => {
  const hasStatement = state.check.size > 0 && state.check.done === state.check.size && !state.cannot_accept && state.waiting + state.accepted > 0;
  if (hasStatement && !confirm("Learning changes the answers, so their accuracy will need a new sample. Learn anyway?")) return;
  $("#review-screen h1").focus();
  await post("learn");
  await refresh();
};
$("#definitions").onclick = () => {
  $("#definitions").ariaPressed = String($("#answers").classList.toggle("unclamped"));
};
addEventListener("keydown", event => {
  if ($("#review-screen").hidden || event.target.closest("dialog") || !isShortcut(event)) return;
  // On a link or an action, Enter presses that. A ticked answer keeps the focus, and there it confirms.
  const isTicking = state.multi_label && event.target.matches(".concept");
  if (event.key === "Enter" && event.target.matches("a, button") && !isTicking) return;
  const key = event.key.toUpperCase();
  const button = [...document.querySelectorAll("#review-screen [aria-keyshortcuts]")].find(one => one.ariaKeyShortcuts.toUpperCase() === key);
  if (!button?.offsetParent) return;
  event.preventDefault();
  if (!isBusy) button.click();
});
