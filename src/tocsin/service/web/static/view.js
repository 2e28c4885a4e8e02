// What is on the screen: the page, the selected row, and the line that says what was done.

import { markup } from "./session.js";

export const $ = (selector, within = document) => within.querySelector(selector);
const rows = () => [...document.querySelectorAll("tr[data-item]")];
export const here = () => location.pathname + location.search;

// The case or record that keys act on.
export const current = () => $("[data-item][data-whole], tr[data-item].selected");

// The page of the queue that was seen last, through which a case's page moves on.
export const trail = () => JSON.parse(sessionStorage.getItem("trail")) ?? { queue: "/", items: [] };

let shown = null;
let latest = 0;

// Shows a page. It selects the row of `item` if that is there, and else the row at `place`.
export async function show(address, { item, place = 0 } = {}) {
  const turn = ++latest;
  const page = await markup(address);
  if (turn !== latest) return;
  const isSame = address === shown;
  if (address !== here()) history.pushState(null, "", address);
  shown = here();
  document.title = page.title;
  $("#page").replaceWith($("#page", page));
  $("main").focus({ preventScroll: true });
  if (!isSame) scrollTo(0, 0);
  const all = rows();
  if ($("[data-queue]")) {
    const items = all.map((row) => row.dataset.item);
    sessionStorage.setItem("trail", JSON.stringify({ queue: shown, items }));
  }
  select(all.find((row) => row.dataset.item === item) ?? all[Math.min(place, all.length - 1)]);
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

export const isShown = () => shown === here();

export function refresh(item = current()?.dataset.item) {
  return show(here(), { item, place: Math.max(rows().indexOf(current()), 0) });
}

export function select(row) {
  if (!row) return;
  $("tr.selected")?.classList.remove("selected");
  row.classList.add("selected");
  if (!row.contains(document.activeElement)) $("a, summary", row).focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

// The case or row that is `step` away. A case's page goes by the queue that led to it.
export function neighbour(step) {
  const items = $("[data-whole]") ? trail().items : rows().map((row) => row.dataset.item);
  const place = items.indexOf(current()?.dataset.item);
  return place < 0 ? undefined : items[place + step];
}

export function move(step) {
  const item = neighbour(step);
  if (item && $("[data-whole]")) return show(item);
  return select(rows().find((row) => row.dataset.item === item));
}

let fading;

export function say(message, { isError = false, canUndo = false } = {}) {
  const toast = $("#toast");
  $("span", toast).textContent = message;
  $("button", toast).hidden = !canUndo;
  toast.className = isError ? "shown failed" : "shown";
  clearTimeout(fading);
  fading = setTimeout(() => (toast.className = ""), isError ? 20000 : 8000);
}
