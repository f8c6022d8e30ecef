// Choosing a concept: from a short list, by searching the ontology, or by walking down it.
import { $, ask, conceptButton, element, fill, isShortcut, number, write } from "./dom.js";
import { get } from "./server.js";

const dialog = $("#picker"), field = $("input", dialog), list = $("ol", dialog);
let choose, latest = 0, loading = Promise.resolve();

/** The chosen concept, or null. Given `concepts`, it offers those in place of the search. */
export function pick(title, concepts) {
  write($("#picker-title"), title);
  field.value = "";
  field.hidden = Boolean(concepts);
  latest++;
  return ask(dialog, chosen => {
    choose = chosen;
    show({ concepts: concepts ?? [], total: 0 }, { numbered: Boolean(concepts) });
    if (!concepts) load({});
    (concepts ? $(".concept", list) : field).focus();
  });
}

/** One request at a time, and none for a search that more typing has overtaken. */
function load(query) {
  const asked = ++latest;
  return (loading = Promise.allSettled([loading]).then(async () => {
    const found = asked === latest && await get("concepts", query);
    if (asked === latest) show(found, query);
  }));
}

async function walkTo(id) {
  field.value = "";
  await load(id === undefined ? {} : { under: id });
  $(".concept", list)?.focus();
}

function show({ concepts, total, trail = [] }, { numbered, find }) {
  const step = (name, id) => element("button", { onclick: () => walkTo(id) }, name);
  fill($("#trail"), trail.length > 0 && [step("Top"), ...trail.flatMap(above => [" › ", step(above.name, above.id)])]);
  fill(list, concepts.map((concept, place) => element("li", {},
    conceptButton(concept, () => choose(concept), numbered && place < 9 ? String(place + 1) : null),
    !numbered && concept.kinds > 0 && element("button",
      { className: "kinds", ariaLabel: `Show the kinds of ${concept.name}`, onclick: () => walkTo(concept.id) },
      `${number(concept.kinds)} ›`))));
  const more = total > concepts.length ? `${number(total - concepts.length)} more. Type more words to find them.` : "";
  write($(".note", dialog), find && !total ? "Nothing has that name. Try another word, or add a new class." : more);
}

field.oninput = () => load({ find: field.value.trim() });
dialog.onkeydown = async event => {
  const buttons = [...list.querySelectorAll(".concept")], place = buttons.indexOf(event.target);
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    const next = place + (event.key === "ArrowDown" ? 1 : -1);
    (next < 0 ? field : buttons[next])?.focus();
  } else if (event.key === "ArrowRight" && place >= 0) {
    $(".kinds", event.target.parentElement)?.click();
  } else if (event.key === "Escape") {
    dialog.close(); // In a search field, the first press would only clear it.
  } else if (event.key === "Enter" && event.target === field && field.value.trim() && !event.isComposing) {
    event.preventDefault();
    await loading; // A fast typist presses Enter before the matches have come.
    $(".concept", list)?.click();
  } else if (isShortcut(event)) {
    buttons.find(button => button.ariaKeyShortcuts === event.key)?.click();
  }
};
