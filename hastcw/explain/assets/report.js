// Draws the report's charts and photos, and wires its controls. Names are only ever set as text.

const data = JSON.parse(document.getElementById("data").textContent);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const chosenIn = (menuId) => JSON.parse(document.getElementById(menuId).value || "null");

const GALLERY_ROWS = 6;
const WIDEST_MATRIX = 600;
const SCATTERS = new Set(["map", "plane", "distances"]);
// SVG keeps text sharp and searchable, but is slow with thousands of marks.
const ON_CANVAS = new Set([...SCATTERS, "correlations"]);
const SQUARE = new Set(["confusions", "correlations"]);

// Photos

function photo(number) {
  const entry = data.photos[number];
  return typeof entry === "number" ? data.photos[entry] : entry;
}

function showPhotos(within) {
  for (const image of all("img[data-photo]:not([src])", within)) {
    if (image.closest("[hidden]")) continue;
    const uri = photo(image.dataset.photo);
    if (uri) image.src = uri;
    else image.replaceWith(element("span", { className: "missing", title: image.title }));
  }
}

// Tooltips

const tip = document.getElementById("tip");

function showTip(run, event, datum) {
  tip.hidden = datum?.tip === undefined;
  if (tip.hidden) return;
  tip.replaceChildren(element("div", { textContent: datum.tip }));
  if ("row" in datum) {
    const [number, predicted, file] = run.dots[datum.row];
    if (photo(number)) tip.prepend(element("img", { src: photo(number), alt: "" }));
    if (run.names[predicted] !== datum.tip) tip.append(element("div", { textContent: `taken for ${run.names[predicted]}` }));
    tip.append(element("small", { textContent: file }));
  }
  const beside = (at, size, room) => Math.max(4, at + 14 + size > room ? at - 14 - size : at + 14);
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

// Charts

function setParameters(spec, values) {
  for (const parameter of spec.params) parameter.value = values[parameter.name] ?? parameter.value;
}

// Each makes a chart's spec follow its menus, and says what stands in the way, if anything.
const FOLLOW = {
  map(spec, run) {
    const id = chosenIn("map-concept");
    if (id === null) return "";
    const known = run.ids.includes(id);
    setParameters(spec, { lit: known ? run.ids.indexOf(id) : run.ids.length });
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

const views = new Map();

async function draw(frame) {
  const { chart, kind } = frame.dataset;
  const run = data.runs[frame.dataset.run];
  const spec = structuredClone(data.charts[chart]);
  if (kind in FOLLOW) frame.parentElement.querySelector(".status").textContent = FOLLOW[kind](spec, run);

  const width = SQUARE.has(kind) ? Math.min(frame.clientWidth, WIDEST_MATRIX) : frame.clientWidth;
  spec.padding = { top: 2, right: 1, bottom: 4, left: 1 };
  if (SQUARE.has(kind)) setParameters(spec, { label_room: 0.34 * width });
  if (spec.vconcat) for (const panel of spec.vconcat) panel.width = width - 64;
  else Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
  if (SCATTERS.has(kind)) spec.height = Math.min(spec.height, 0.8 * width);

  views.get(frame)?.finalize();
  const { view } = await vegaEmbed(frame, spec, {
    actions: false,
    defaultStyle: false,
    renderer: ON_CANVAS.has(kind) ? "canvas" : "svg",
    tooltip: (_, event, item, shown) => showTip(run, event, shown ? item.datum : undefined),
  });
  // A finger cannot point, so a tap does it.
  view.addEventListener("touchend", (event, item) => showTip(run, event.changedTouches[0], item?.tooltip && item.datum));
  views.set(frame, view);
  if (SQUARE.has(kind)) await view.height(view.width()).runAsync();
}

// One drawing at a time, with a pause between charts in which the page can answer.
let queue = Promise.resolve();
let waiting = 0;
function redraw(selector) {
  for (const frame of all(selector)) {
    document.body.ariaBusy = Boolean(++waiting);
    queue = queue
      .then(() => draw(frame))
      .catch(reportError)
      .then(() => new Promise((resume) => setTimeout(resume)))
      .then(() => (document.body.ariaBusy = Boolean(--waiting)));
  }
}

// Controls

function filterGallery(most = GALLERY_ROWS) {
  const id = chosenIn("gallery-concept");
  const rows = all(".concept");
  const intruders = (row) => all(".intruder", row).length;
  const fewest = Number(document.getElementById("gallery-intruders").checked);
  const wanted = rows.filter(
    (row) => intruders(row) >= fewest && (id === null || JSON.parse(row.dataset.lineage).includes(id)),
  );
  // Half from the top of the tree and half with the most intruders, since the top alone would flatter.
  const worst = wanted.slice(most / 2).sort((a, b) => intruders(b) - intruders(a));
  const shown = new Set([...wanted.slice(0, most / 2), ...worst.slice(0, most / 2)]);
  for (const row of rows) row.hidden = !shown.has(row);
  document.getElementById("gallery-empty").hidden = wanted.length > 0;
  document.getElementById("gallery-more").parentElement.hidden = wanted.length <= most;
  document.getElementById("gallery-more").textContent = `Show all ${wanted.length} concepts`;
  showPhotos(document.getElementById("top-photos"));
}

function chooseExample(place) {
  for (const panel of all("#one-photo .panels > div")) {
    const buttons = all("[data-example]", panel);
    if (place >= buttons.length) continue;
    buttons.forEach((button, at) => (button.ariaPressed = at === place));
    all(".example", panel).forEach((example, at) => example.classList.toggle("chosen", at === place));
  }
}

function download(name, content) {
  const link = element("a", { download: name, href: URL.createObjectURL(new Blob([content])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function saveChart(button) {
  const frame = button.closest(".note").previousElementSibling;
  const view = views.get(frame);
  const name = `${frame.dataset.kind}.${button.dataset.save}`;
  if (button.dataset.save === "svg") download(name, await view.toSVG());
  else (await view.toCanvas(3)).toBlob((picture) => download(name, picture));
}

function on(selector, type, act) {
  for (const control of all(selector)) control.addEventListener(type, () => act(control));
}

on("#map-concept", "change", () => redraw("#map .chart"));
on("#plane select", "change", () => redraw("#plane .chart"));
on("#top-photos :is(select, input)", "change", () => filterGallery());
on("#gallery-more", "click", () => filterGallery(Infinity));
on("[data-example]", "click", (button) => chooseExample(Number(button.dataset.example)));
on("[data-save]", "click", saveChart);
// The byte-order mark tells Excel that the file is UTF-8.
on("[data-table]", "click", ({ dataset }) => download(`${dataset.table}.csv`, `\ufeff${data.tables[dataset.table]}`));
addEventListener("scroll", () => (tip.hidden = true), { passive: true });

// Phones resize in height as they scroll, which changes no chart.
let drawnAt = innerWidth;
let settling;
addEventListener("resize", () => {
  clearTimeout(settling);
  settling = setTimeout(() => {
    if (drawnAt !== innerWidth) redraw(".chart");
    drawnAt = innerWidth;
  }, 200);
});

if (document.getElementById("gallery-concept")) filterGallery();
showPhotos(document);
redraw(".chart");
