// Accepting answers, and the statement of accuracy.
import { $, number, plural, write } from "./dom.js";
import { get, post, refresh, state } from "./server.js";

export async function draw(isNews) {
  const { check } = state;
  if (document.activeElement !== $("#accept")) $("#accept").value = state.accept ?? "";
  const counts = `${plural(state.accepted, "answer")} accepted, ${number(state.decided)} reviewed by you, and ${number(state.waiting + state.skipped)} left to review.`;
  write($("#accepted"), state.work ? "Working…" : state.cannot_accept || counts);
  write($("#checked"), check.size ? `${number(check.done)} of ${plural(check.size, "row")} checked.` : "");
  $("#check").hidden = check.done === check.size;
  if (!isNews) return;
  const statement = await get("statement");
  $("#statement").hidden = $("#copy").hidden = !statement;
  write($("#statement"), statement);
  write($("#copy"), "Copy the sentence");
}

$("#accept").onchange = async ({ target }) => {
  await post("accept", { share: target.value ? Number(target.value) : null });
  await refresh();
};
$("#copy").onclick = async () => {
  await navigator.clipboard.writeText($("#statement").textContent);
  write($("#copy"), "Copied");
};
