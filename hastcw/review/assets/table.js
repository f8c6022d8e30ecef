// All the rows, a page at a time, and the download.
import { $, element, fill, number, percent, write } from "./dom.js";
import { get, request } from "./server.js";

const STATUSES = {
  pending: "Not answered yet", waiting: "To review", decided: "Reviewed",
  accepted: "Accepted", skipped: "Skipped", unreadable: "Cannot be read",
};
let page = 0, latest = 0;

export function rowItem(row) {
  const answer = [row.answer, row.probability !== null && element("span", { className: "code" }, percent(row.probability))];
  const canOpen = row.status !== "pending" && row.status !== "unreadable";
  return element("li", {}, element(canOpen ? "a" : "div", canOpen ? { href: `#review/${row.row}` } : {},
    element("span", { className: "title" },
      row.photo && element("img", { src: `rows/${row.row}/photo?small`, alt: "", loading: "lazy" }),
      element("span", {}, row.title)),
    element("span", { className: row.problem ? "status" : "" }, row.problem || answer),
    element("span", { className: `tag ${row.status}` }, STATUSES[row.status])));
}

export async function draw(isNews) {
  if (!isNews) return;
  const asked = ++latest;
  const found = await get("rows", { show: $("#show").value, find: $("#find").value, page });
  if (asked !== latest) return;
  const list = $("#table-screen .rows"), focused = list.contains(document.activeElement) && document.activeElement.hash;
  fill(list, found.rows.map(rowItem));
  if (focused) $(`[href="${focused}"]`, list)?.focus();
  const last = found.start + found.rows.length;
  page = found.page;
  write($("#range"), found.total ? `${number(found.start + 1)}–${number(last)} of ${number(found.total)}` : "No rows");
  $("#earlier").disabled = page === 0;
  $("#later").disabled = last >= found.total;
}

function turnTo(wanted) {
  page = wanted;
  scrollTo(0, 0);
  return draw(true);
}

/** Fetched, and not linked, so that a refusal is shown and not saved as the table. */
async function download() {
  const href = URL.createObjectURL(await (await request("table.csv")).blob());
  element("a", { href, download: "answers.csv" }).click();
  URL.revokeObjectURL(href);
}

$("#show").oninput = $("#find").oninput = () => turnTo(0);
$("#earlier").onclick = () => turnTo(page - 1);
$("#later").onclick = () => turnTo(page + 1);
for (const button of document.querySelectorAll(".download")) button.onclick = download;
