// Draws the report's charts and photos, and wires its controls. Names are only ever set as text.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const chosenIn = (menuId) => JSON.parse(byId(menuId).value || "null");
const percent = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);

const packed = new Blob([Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0))]);
const data = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).json();
const photos = JSON.parse(byId("photos").textContent);

const runOf = (part) => data.runs[part.closest("[data-run]").dataset.run];
const rowOf = (part) => part.closest("[data-row]")?.dataset.row;

const GALLERY_ROWS = 6;
const LOOKUP_STEP = 12;
const SHEET_COLUMNS = 5;
const DEEPEST_INDENT = 8;
const WIDEST_MATRIX = 600;
const LONGEST_PICTURE = 16_000; // browsers refuse a canvas that is much longer
const REACH = 20; // pixels from a finger to the mark that it means
const TIE = 1e-6;
const SCATTERS = new Set(["map", "plane", "distances"]);
// SVG keeps text sharp and searchable, but is slow with thousands of marks.
const ON_CANVAS = new Set([...SCATTERS, "correlations"]);
const SQUARE = new Set(["confusions", "correlations"]);

// Samples

function sample(run, row) {
  const found = Object.fromEntries(Object.entries(run.samples).map(([key, column]) => [key, column?.[row]]));
  const entry = photos[found.photo];
  return {
    ...found,
    uri: typeof entry === "number" ? photos[entry] : entry,
    name: found.text ?? (run.hasPhotos ? found.file.split("/").at(-1) : found.file),
    source: run.hasPhotos ? found.file : `ID: ${found.file}`,
    givenAs: run.givenAs,
    label: run.names[found.label],
    answer: run.names[found.answer],
    runnerUp: run.names[found.runnerUp],
    wrong: found.label !== found.answer,
  };
}

// The photo, the text, or else the name that stands for the sample.
function face({ uri, text, label, name }) {
  if (uri) return element("img", { src: uri, alt: label });
  const box = element("span", { className: text === undefined ? "row" : "row text" });
  box.append(element("bdi", { textContent: name }));
  return box;
}

function caption({ label, answer, wrong, givenAs }) {
  const lines = [element("strong", { textContent: label })];
  return wrong ? [...lines, element("span", { className: "note", textContent: `${givenAs} ` }), answer] : lines;
}

function fill(holder, rows) {
  const run = runOf(holder);
  const intruders = JSON.parse(holder.dataset.intruders);
  const tiles = rows.map((row) => {
    const shown = sample(run, row);
    const tile = element("button", { className: intruders.includes(row) ? "tile intruder" : "tile", title: shown.file });
    tile.dataset.row = row;
    tile.append(face(shown), ...(holder.matches(".cards") ? caption(shown) : []));
    tile.onclick = () => openSample(run, row);
    return tile;
  });
  holder.replaceChildren(...tiles);
}

// The same sample in each run that was tested on it.
function counterparts(run, row) {
  const number = data.runs.indexOf(run);
  const peers = data.paired.find((group) => number in group);
  if (!peers) return [[number, row]];
  const place = peers[number].indexOf(row);
  return Object.entries(peers).map(([other, rows]) => [other, rows[place]]);
}

function pathStep(run, [concept, value, isAnswered, mark]) {
  const step = element("li", { className: isAnswered ? "answered" : "" });
  step.style.setProperty("--depth", Math.min(run.depths[concept] - 1, DEEPEST_INDENT));
  const [name, bar] = [element("span"), element("span", { className: "meter" })];
  name.append(element("bdi", { textContent: run.names[concept] }), " ", element("em", { textContent: mark }));
  bar.append(element("i", { style: `width: ${100 * value}%` }));
  step.append(name, ...(value === null ? [] : [bar, element("data", { value, textContent: value.toFixed(2) })]));
  return step;
}

function reasons([number, row]) {
  const run = data.runs[number];
  const { answer, wrong, probability, ofLabel, runnerUp, familiarity, unfamiliar, path, heading, bars } = sample(run, row);
  const panel = document.querySelector("#sample template").content.firstElementChild.cloneNode(true);
  const say = (selector, ...words) => panel.querySelector(selector)?.append(...words);
  Object.assign(panel.dataset, { run: number, row });
  say(".run", run.name);
  say(".said", wrong ? "Wrong answer: " : "Right answer: ", element("strong", { textContent: answer }));
  say(".said", probability === undefined ? "." : `, with probability ${percent(probability)}.`);
  if (runnerUp !== undefined) say(".said", " Runner-up: ", element("bdi", { textContent: runnerUp }), ".");
  if (wrong && ofLabel !== undefined) say(".said", ` Probability of the label: ${percent(ofLabel)}.`);
  if (familiarity !== undefined) {
    say(".familiar", `${unfamiliar ? "Unlike" : "Like"} the training data: familiarity ${familiarity.toFixed(2)}, on a scale from 0 to 1.`);
  }
  const values = probability === undefined ? "activation, from 0 to 1" : "probability";
  if (path.length) say(".path-heading", `Its path down the tree, with each concept's ${values}`);
  say(".path", ...path.map((step) => pathStep(run, step)));
  say(".evidence h4", heading);
  say(".caveat", run.caveat);
  if (!bars) panel.querySelector(".evidence").remove();
  return panel;
}

function openSample(run, row) {
  const shown = sample(run, row);
  const dialog = byId("sample");
  for (const frame of all(".chart", dialog)) views.get(frame)?.finalize();
  dialog.querySelector("header span").replaceChildren(...(shown.uri ? [face(shown)] : []));
  dialog.querySelector("h3").textContent = `Labelled ${shown.label}`;
  dialog.querySelector("q").textContent = shown.text ?? "";
  dialog.querySelector("small").textContent = shown.source;
  const panels = counterparts(run, row).map(reasons);
  // Where the runs stand above each other, the one that the reader is looking at comes first.
  if (document.querySelector(".switch")?.offsetParent) panels.sort((a, b) => (runOf(b) === run) - (runOf(a) === run));
  dialog.querySelector(".reasons").replaceChildren(...panels);
  tip.hidden = true;
  dialog.showModal();
  dialog.querySelector("form + div").scrollTop = 0;
  for (const frame of all(".chart", dialog)) draw(frame);
}

// Pointing

const tip = byId("tip");

function* marksWithTips(group, left, top) {
  for (const mark of group.items) {
    for (const item of mark.items) {
      if (mark.marktype === "group") yield* marksWithTips(item, left + (item.x ?? 0), top + (item.y ?? 0));
      else if (item.tooltip) yield [item, left, top];
    }
  }
}

// The row of the chart's data that is nearest the pointer and within reach. A lit dot wins a tie, as it lies on top.
function pointedAt(frame, { clientX, clientY }) {
  const view = views.get(frame);
  if (!view) return undefined;
  const box = frame.getBoundingClientRect();
  const [left, top] = [box.left + view.padding().left + view.origin()[0], box.top + view.padding().top + view.origin()[1]];
  let [nearest, least] = [undefined, Infinity];
  for (const [{ bounds, datum }, x, y] of marksWithTips(view.scenegraph().root.items[0], left, top)) {
    const [across, down] = [clientX - x - (bounds.x1 + bounds.x2) / 2, clientY - y - (bounds.y1 + bounds.y2) / 2].map(Math.abs);
    const gap = Math.hypot(Math.max(across - bounds.width() / 2, 0), Math.max(down - bounds.height() / 2, 0));
    const cost = gap + Math.hypot(across, down) / 1000 - (datum.front ? TIE : 0);
    if (gap <= REACH && cost < least) [nearest, least] = [datum, cost];
  }
  return nearest;
}

function showTip(frame, event, datum) {
  tip.hidden = datum === undefined;
  frame.style.cursor = datum?.row === undefined ? "" : "pointer";
  if (tip.hidden) return;
  if (datum.row === undefined) tip.replaceChildren(datum.tip);
  else {
    const shown = sample(runOf(frame), datum.row);
    const name = element("small", { textContent: shown.uri ? shown.name : shown.source });
    tip.replaceChildren(...(shown.uri || shown.text ? [face(shown)] : []), ...caption(shown), name);
  }
  const beside = (at, size, room) => Math.max(4, at + 14 + size > room ? at - 14 - size : at + 14);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

// Charts

function setParameters(spec, values) {
  for (const parameter of spec.params) parameter.value = values[parameter.name] ?? parameter.value;
}

// A chart that lays itself out, with these rows.
function filledBlank(name, rows, title) {
  const spec = structuredClone(data.blanks[name]);
  spec.datasets[Object.keys(spec.datasets)[0]] = rows;
  spec.title.text = title;
  return spec;
}

// Each makes a chart's spec follow its menus, and says what stands in the way, if anything.
const FOLLOW = {
  map(spec, run) {
    const id = chosenIn("map-concept");
    if (id === null) return "";
    const known = run.ids.includes(id);
    const name = byId("map-concept").selectedOptions[0].textContent.trim();
    setParameters(spec, { lit: known ? run.ids.indexOf(id) : run.ids.length, lit_name: name });
    return known ? "" : "This run's tree lacks that concept.";
  },
  plane(spec, run) {
    const pair = ["plane-across", "plane-up"].map((menu) => run.ids.indexOf(chosenIn(menu)));
    const columns = pair.map((concept) => run.axes.indexOf(concept));
    if (columns.includes(-1)) return "This run lacks one of those axes, so it shows a pair of its own.";
    const bytes = atob(run.activations);
    spec.data.values.forEach((dot, place, dots) => {
      [dot.x, dot.y] = columns.map((column) => bytes.charCodeAt(column * dots.length + place) / 255);
    });
    setParameters(spec, { pair: pair.map((at) => run.names[at]), chosen: pair });
    return "";
  },
};

function specOf(frame) {
  const { chart, kind } = frame.dataset;
  const run = runOf(frame);
  if (kind === "evidence") {
    const { heading, bars } = sample(run, rowOf(frame));
    const rows = bars.map(([name, value, colour]) => ({ tip: name, value, colour }));
    const spec = filledBlank("bars", rows, `${run.name}: ${heading}`);
    return { ...spec, height: spec.height * rows.length };
  }
  const spec = structuredClone(data.charts[chart]);
  if (kind in FOLLOW) frame.parentElement.querySelector(".status").textContent = FOLLOW[kind](spec, run);
  return spec;
}

const views = new WeakMap();

async function draw(frame) {
  const { kind } = frame.dataset;
  // The page has its own headings, and its text wraps where a chart's would not.
  const { title, ...spec } = specOf(frame);
  const width = SQUARE.has(kind) ? Math.min(frame.clientWidth, WIDEST_MATRIX) : frame.clientWidth;
  spec.padding = { top: 2, right: 1, bottom: 4, left: 1 };
  if (SQUARE.has(kind)) setParameters(spec, { label_room: 0.34 * width });
  if (spec.vconcat) for (const panel of spec.vconcat) panel.width = width - 64;
  else Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
  if (SCATTERS.has(kind)) spec.height = Math.min(spec.height, 0.8 * width);

  views.get(frame)?.finalize();
  frame.style.minHeight = `${frame.clientHeight}px`; // so that the page does not jump while the frame is empty
  const renderer = ON_CANVAS.has(kind) ? "canvas" : "svg";
  const { view } = await vegaEmbed(frame, spec, { actions: false, defaultStyle: false, renderer, tooltip() {} });
  views.set(frame, view);
  if (SQUARE.has(kind)) await view.height(view.width()).runAsync();
  frame.style.minHeight = "";
}

// Each chart that is drawn pushes down all below it, so a link's target is kept in view until the reader moves on.
let followsLink = true;
const keepTargetInView = () => followsLink && byId(location.hash.slice(1))?.scrollIntoView();

// One drawing at a time, with a pause between charts in which the page can answer.
let queue = Promise.resolve();
let waiting = 0;
function redraw(selector) {
  for (const frame of all(selector)) {
    document.body.ariaBusy = Boolean(++waiting);
    queue = queue
      .then(() => frame.isConnected && draw(frame))
      .catch(reportError)
      .then(keepTargetInView)
      .then(() => new Promise((resume) => setTimeout(resume)))
      .then(() => (document.body.ariaBusy = Boolean(--waiting)))
      .then((busy) => (followsLink &&= busy));
  }
}

// Saving

function download(name, content) {
  const link = element("a", { download: name, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Few programs that edit SVG can read WebP.
async function asJpeg(uri) {
  const image = element("img", { src: uri });
  await image.decode();
  const canvas = element("canvas", { width: image.naturalWidth, height: image.naturalHeight });
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL("image/jpeg", 0.9);
}

// Lines that are as wide as a tile, broken after a word where they can be.
const wrapped = (text, most) => text.match(/.{1,20}$|.{1,19}[ _-]|.{1,19}/gu)?.slice(0, most) ?? [];

// The run's samples that the figure now shows, as one chart.
async function sheetOf(figure, run) {
  const tiles = [];
  let next = 0;
  for (const holder of all("[data-rows]", figure).filter((one) => runOf(one) === run && !one.closest("[hidden]"))) {
    let { heading } = holder.dataset;
    if (heading) next = SHEET_COLUMNS * Math.ceil(next / SHEET_COLUMNS);
    for (const tile of holder.children) {
      const { uri, name, label, answer, wrong, givenAs } = sample(run, rowOf(tile));
      const lines = [label, ...(wrong ? [`${givenAs} ${answer}`] : []), ...(uri ? [name] : [])].flatMap((text) => wrapped(text, 4));
      const [line, place] = [Math.floor(next / SHEET_COLUMNS), next++ % SHEET_COLUMNS];
      const look = uri ? { uri: await asJpeg(uri) } : { id: wrapped(name, 8) };
      tiles.push({ line, place, lines, heading, framed: tile.matches(".intruder"), ...look });
      heading = "";
    }
  }
  return filledBlank("sheet", tiles, `${run.name}: ${figure.dataset.title ?? figure.querySelector("h3").textContent}`);
}

// It is drawn afresh, under its title, so the page need not have drawn it yet.
async function savePicture(button) {
  const [run, row, format] = [runOf(button), rowOf(button), button.dataset.save];
  const frame = button.closest(".note").previousElementSibling;
  const spec = frame.matches(".chart") ? specOf(frame) : await sheetOf(button.closest("figure, article"), run);
  if (row) spec.title.subtitle.unshift(sample(run, row).file);
  const { view } = await vegaEmbed(element("div"), spec, { actions: false, defaultStyle: false, renderer: "none" });
  const name = `${run.name}-${button.parentElement.dataset.kind}.${format}`;
  const scale = Math.min(3, LONGEST_PICTURE / view.scenegraph().root.bounds.height());
  if (format === "svg") download(name, await view.toSVG());
  else (await view.toCanvas(scale)).toBlob((picture) => download(name, picture));
  view.finalize();
}

// Controls

function filterGallery(most = GALLERY_ROWS) {
  const id = chosenIn("gallery-concept");
  const rows = all(".concept");
  const intruders = (row) => all(".intruder", row).length;
  const fewest = Number(byId("gallery-intruders").checked);
  const wanted = rows.filter(
    (row) => intruders(row) >= fewest && (id === null || JSON.parse(row.dataset.lineage).includes(id)),
  );
  // Half from the top of the tree and half with the most intruders, since the top alone would flatter.
  const avoidable = (row) => intruders(row) - row.dataset.unavoidable;
  const worst = wanted.slice(most / 2).sort((a, b) => avoidable(b) - avoidable(a));
  const shown = new Set([...wanted.slice(0, most / 2), ...worst.slice(0, most / 2)]);
  for (const row of rows) row.hidden = !shown.has(row);
  byId("gallery-empty").hidden = wanted.length > 0;
  document.querySelector(".saves").hidden = wanted.length === 0;
  byId("gallery-more").parentElement.hidden = wanted.length <= most;
  byId("gallery-more").textContent = `Show all ${wanted.length} concepts`;
}

let lookedUp;
function lookUp(most = LOOKUP_STEP) {
  const words = byId("lookup-words").value.toLowerCase().split(/\s+/);
  const order = byId("lookup-order").value;
  const counts = all("#lookup [data-run]").map((panel) => {
    const run = runOf(panel);
    const { file, text, label, answer } = run.samples;
    const rows = run.orders[order];
    const texts = (row) => `${file[row]} ${text?.[row] ?? ""} ${run.names[label[row]]} ${run.names[answer[row]]}`.toLowerCase();
    const found = rows?.filter((row) => words.every((word) => texts(row).includes(word))) ?? [];
    fill(panel.querySelector(".cards"), found.slice(0, most));
    const count = found.length ? `${Math.min(most, found.length)} of ${found.length.toLocaleString("en")}.` : "None found.";
    panel.querySelector(".count").textContent = rows ? count : "This run has no such list.";
    panel.querySelector(".save").hidden = found.length === 0;
    return found.length;
  });
  byId("lookup-more").parentElement.hidden = Math.max(...counts) <= most;
  lookedUp = most;
}

function chooseExample(place) {
  for (const panel of all("#one-photo [data-run]")) {
    const buttons = all("[data-example]", panel);
    if (place >= buttons.length) continue;
    buttons.forEach((button, at) => (button.ariaPressed = at === place));
    all(".example", panel).forEach((example, at) => example.classList.toggle("chosen", at === place));
  }
}

function switchRun(number) {
  for (const button of all("[data-switch]")) button.ariaPressed = button.dataset.switch === number;
  for (const panel of all(".switched > *")) panel.classList.toggle("current", panel.dataset.run === number);
}

// On the document, so that it serves the parts that are made later too.
function on(selector, type, act) {
  document.addEventListener(type, (event) => {
    const control = event.target.closest?.(selector);
    if (control) act(control, event);
  });
}

on("#map-concept", "change", () => redraw("#map .chart"));
on("#plane select", "change", () => redraw("#plane .chart"));
on("#top-photos :is(select, input)", "change", () => filterGallery());
on("#gallery-more", "click", () => filterGallery(Infinity));
on("#lookup :is(select, input)", "input", () => lookUp());
on("#lookup-more", "click", () => lookUp(lookedUp + 2 * LOOKUP_STEP));
on("[data-order]", "click", ({ dataset }) => {
  [byId("lookup-order").value, byId("lookup-words").value] = [dataset.order, ""];
  lookUp();
});
on("[data-example]", "click", ({ dataset }) => chooseExample(Number(dataset.example)));
on("[data-switch]", "click", ({ dataset }) => switchRun(dataset.switch));
on("[data-save]", "click", savePicture);
// The byte-order mark tells Excel that the file is UTF-8.
on("[data-table]", "click", ({ dataset }) => download(`${dataset.table}.csv`, `\ufeff${data.tables[dataset.table]}`));
on("dialog", "click", (dialog, event) => event.target === dialog && dialog.close()); // its backdrop
on("a", "click", () => (followsLink = waiting > 0));
on("[href='#all-concepts']", "click", () => (byId("all-concepts").open = true));
on("section .chart", "pointermove", (frame, event) => {
  if (event.pointerType === "mouse") showTip(frame, event, pointedAt(frame, event));
});
on("section .chart", "click", (frame, event) => {
  const datum = pointedAt(frame, event);
  if (datum?.row === undefined) showTip(frame, event, datum);
  else openSample(runOf(frame), datum.row);
});
for (const type of ["scroll", "pointerdown", "pointerout"]) addEventListener(type, () => (tip.hidden = true));
for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => (followsLink = false), { passive: true });

// Phones resize in height as they scroll, which changes no chart.
let drawnAt = innerWidth;
let settling;
addEventListener("resize", () => {
  clearTimeout(settling);
  settling = setTimeout(() => {
    if (drawnAt !== innerWidth) redraw("section .chart, dialog[open] .chart");
    drawnAt = innerWidth;
  }, 200);
});

for (const holder of all("[data-rows]")) fill(holder, JSON.parse(holder.dataset.rows));
for (const place of all("[data-face]")) place.prepend(face(sample(runOf(place), place.dataset.face)));
if (byId("gallery-concept")) filterGallery();
lookUp();
document.body.ariaBusy = false;
redraw("section .chart");
