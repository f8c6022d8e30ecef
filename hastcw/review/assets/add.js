// Adding photos, texts and tables, and seeing their answers arrive.
import { $, ask, element, fill, number, plural, write } from "./dom.js";
import { get, post, Refusal, refresh, state } from "./server.js";
import { rowItem } from "./table.js";

const MOST_BYTES = Number(document.body.dataset.mostBytes);
const TAKES_PHOTOS = document.body.dataset.takes === "photos";
const suffixes = [...document.querySelectorAll("#drop input[accept]")].map(input => input.accept.split(","));
const [PHOTO_SUFFIXES, TABLE_SUFFIXES] = [suffixes[0], suffixes.at(-1)];
const NEWEST = 8, MOST_REMARKS = 10;

const endsIn = (file, endings) => endings.some(ending => file.name.toLowerCase().endsWith(ending));

export async function draw(isNews) {
  $("#arrived").hidden = !state.rows;
  const unreadable = state.unreadable ? `, and ${number(state.unreadable)} cannot be read` : "";
  const answered = state.rows - state.pending - state.unreadable;
  write($("#arrived h2"), `${number(answered)} of ${plural(state.rows, "row")} answered${unreadable}`);
  if (isNews) fill($("#arrived ul"), (await get("rows", { show: "newest" })).rows.slice(0, NEWEST).map(rowItem));
}

async function addFiles(files, { fromFolder = false } = {}) {
  // A folder holds other files too, which nobody means to add.
  const wanted = fromFolder ? files.filter(file => endsIn(file, PHOTO_SUFFIXES) && !file.name.startsWith(".")) : files;
  if (fromFolder) wanted.sort((a, b) => a.webkitRelativePath.localeCompare(b.webkitRelativePath, "en", { numeric: true }));
  const remarks = fromFolder && !wanted.length ? ["There is no photo in that folder."] : [];
  for (const [done, file] of wanted.entries()) {
    write($("#sending"), wanted.length > 1 ? `Adding ${number(done + 1)} of ${number(wanted.length)} files…` : `Adding ${file.name}…`);
    try {
      remarks.push(...await addFile(file));
    } catch (fault) {
      if (!(fault instanceof Refusal)) throw fault;
      if (!fault.message) break;
      remarks.push(fault.message);
    }
  }
  write($("#sending"), "");
  await showOutcome(remarks);
}

async function showOutcome(remarks) {
  showRemarks(remarks);
  await refresh();
  $(remarks.length ? "#remarks" : "#arrived .buttons").scrollIntoView({ block: "nearest" });
}

async function addFile(file, column) {
  if (file.size > MOST_BYTES) throw new Refusal(`${file.name} was not added: the limit is ${MOST_BYTES / 1e6} MB a file.`);
  const form = new FormData();
  form.append("file", file, file.webkitRelativePath || file.name);
  if (column !== undefined) form.append("column", column);
  const { remarks, columns } = await post(TAKES_PHOTOS && !endsIn(file, TABLE_SUFFIXES) ? "photos" : "tables", form);
  if (!columns) return remarks;
  const chosen = await chooseColumn(columns);
  return chosen === null ? [] : addFile(file, chosen);
}

function chooseColumn(columns) {
  return ask($("#column-dialog"), choose => {
    fill($("#column-dialog ol"), columns.map(({ heading, examples }, place) => element("li", {},
      element("button", { className: "concept", onclick: () => choose(place) },
        element("span", { className: "about" },
          element("b", {}, heading || `Column ${place + 1}`),
          element("span", { className: "definition" }, examples.join(" · ")))))));
    $("#column-dialog .concept").focus();
  });
}

function showRemarks(remarks) {
  const more = remarks.length > MOST_REMARKS && `And ${number(remarks.length - MOST_REMARKS)} more.`;
  $("#remarks").hidden = !remarks.length;
  fill($("#remarks"), [...remarks.slice(0, MOST_REMARKS), more].map(remark => remark && element("li", {}, remark)));
}

for (const input of document.querySelectorAll("#drop input")) {
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    return addFiles(files, { fromFolder: input.webkitdirectory });
  };
}
// A file that is dropped beside the target would otherwise replace the page.
addEventListener("dragover", event => event.preventDefault());
addEventListener("drop", event => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  location.hash = "add";
  if ([...event.dataTransfer.items].some(item => item.webkitGetAsEntry()?.isDirectory)) {
    showRemarks([TAKES_PHOTOS ? "To add a whole folder, press “Choose a folder”." : "Drop a file, and not a folder."]);
  } else {
    addFiles([...event.dataTransfer.files]);
  }
});
$("#typed")?.addEventListener("submit", async event => {
  event.preventDefault();
  const { remarks } = await post("texts", { texts: $("#texts").value.split("\n") });
  $("#texts").value = "";
  await showOutcome(remarks);
});
