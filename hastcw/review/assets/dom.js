export const $ = (selector, within = document) => within.querySelector(selector);

/** An element. A string among the children becomes a text node, so that nothing a user wrote is parsed as HTML. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  fill(made, ...children);
  return made;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat().filter(Boolean));
}

/** Screen readers announce a live region whenever it is written to, so the same text is not written twice. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const number = count => count.toLocaleString("en");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function percent(probability) {
  if (probability < 0.01) return "<1%";
  return probability > 0.99 ? ">99%" : `${Math.round(100 * probability)}%`;
}

export function meter(share) {
  const bar = element("i");
  bar.style.width = `${100 * share}%`;
  return element("span", { className: "meter" }, bar);
}

/** A concept to press: its name, its path, its definition, and its probability and key if it has them. */
export function conceptButton(concept, onclick, key) {
  const hasProbability = concept.probability !== null;
  return element("button", { className: "concept", onclick, ariaKeyShortcuts: key },
    key && element("kbd", {}, key),
    element("span", { className: "about" },
      element("b", {}, concept.name),
      concept.code && element("span", { className: "code" }, concept.code),
      concept.path.length > 0 && element("small", {}, concept.path.join(" › ")),
      concept.definition && element("span", { className: "definition" }, concept.definition)),
    hasProbability && element("span", { className: "chance-of" }, percent(concept.probability), meter(concept.probability)));
}

/** Show a dialog, and give what `render` chooses in it, or null if it is closed. */
export function ask(dialog, render) {
  return new Promise(resolve => {
    dialog.onclose = () => {
      if (!dialog.open) resolve(null); // The event comes late, and the dialog may be asking again by then.
    };
    dialog.onclick = event => {
      if (event.target === dialog) dialog.close();
    };
    dialog.showModal();
    render(chosen => {
      resolve(chosen);
      dialog.close();
    });
  });
}

/** Whether a key was pressed by itself, once, and not to type with. */
export function isShortcut(event) {
  return !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("input, textarea, select"));
}
