// All that a key, a button or a form can do, by the name in its `data-do`.

import { api, author, request, signIn, signOut } from "./session.js";
import { cases, openForm, suppression } from "./suppress.js";
import { $, current, here, move, neighbour, refresh, say, show, trail } from "./view.js";

const undoable = [];
const item = () => current()?.dataset.item;
const caseId = () => item()?.match(/^\/cases\/(\w+)$/)?.[1];
const isWhole = () => Boolean($("[data-whole]"));
const title = () => $("h1, a, summary", current()).textContent;
const follow = (link) => link && show(link.getAttribute("href"));

function done(message, takeBack) {
  undoable.push({ message, takeBack, page: here(), item: item() });
  say(message, { canUndo: true });
}

function goOn() {
  const next = neighbour(1);
  return isWhole() ? show(next ?? trail().queue) : refresh(next ?? item());
}

async function mark(verdict, word) {
  if (!item()) return;
  const path = `${item()}/verdict`;
  if (caseId()) {
    const { severity, gist } = current().dataset;
    const seen = { verdict, author: author(), severity, gist };
    await api("POST", path, seen).catch(async (error) => {
      if (error.status === 409) await refresh();
      throw error;
    });
    done(`${word}: ${title()}`, () => api("DELETE", path));
  } else {
    await api("POST", path, { verdict });
    done(`${word}: ${title()}`, () => api("POST", path, { verdict: "open" }));
  }
  await (verdict === "open" ? refresh() : goOn());
}

export const actions = {
  next: () => move(1),
  previous: () => move(-1),
  open: () => isWhole() || (current() && $("a, summary", current()).click()),
  back: () => show(trail().queue, { item: item() }),
  nextPage: () => follow($("a[rel=next]")),
  previousPage: () => follow($("a[rel=prev]")),
  find: () => $("input[type=search]")?.select(),
  help: () => $("#help").showModal(),
  close: () => $("dialog[open]").close(),

  markTrue: () => mark("true", "Marked true"),
  markFalse: () => mark("false", "Marked false"),
  reopen: () => caseId() && mark("open", "Reopened"),

  async undo() {
    const last = undoable.pop();
    if (!last) return say("There is nothing to undo.");
    await last.takeBack().catch((error) => {
      if (!error.status || error.status >= 500) undoable.push(last);
      throw error;
    });
    say(`Undone. ${last.message}`, { canUndo: undoable.length > 0 });
    await show(last.page, { item: last.item });
  },

  note() {
    if (!caseId()) return;
    const form = $("#note form");
    if (form.dataset.about !== item()) form.reset();
    form.dataset.about = item();
    $(".about", form).textContent = title();
    $("#note").showModal();
  },

  async saveNote(form) {
    const note = { text: form.elements.text.value, author: author() };
    await api("POST", `${form.dataset.about}/notes`, note);
    form.reset();
    $("#note").close();
    say("The note is saved.");
    await refresh();
  },

  suppress: () => (caseId() || $(".suppressions-page")) && openForm(caseId()),

  async saveSuppression(form) {
    const kept = await api("POST", "/suppressions", suppression(form));
    $("#suppress").close();
    const lift = () => api("DELETE", `/suppressions/${kept.number}`);
    done(`Suppressed in ${cases(kept.cases)}: ${kept.wording}`, lift);
    await refresh();
  },

  async lift(button) {
    await api("DELETE", `/suppressions/${button.dataset.number}`);
    const restore = () => api("POST", "/suppressions", JSON.parse(button.dataset.rule));
    done("Lifted a suppression", restore);
    await refresh();
  },

  search(form) {
    const address = new URL(form.action);
    const { q, order } = form.elements;
    if (q.value) address.searchParams.set("q", q.value);
    if (order.value !== "worst") address.searchParams.set("order", order.value);
    return show(address.pathname + address.search);
  },

  async download(button) {
    const response = await request("GET", button.dataset.address);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await response.blob());
    link.download = button.dataset.name ?? response.headers.get("Content-Disposition").split('"')[1];
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  },

  async copy(button) {
    const text = $("pre", button.closest("section"));
    getSelection().selectAllChildren(text);
    if (!navigator.clipboard) return; // there is none without TLS, but on loopback
    await navigator.clipboard.writeText(text.textContent);
    say("Copied.");
  },

  async signIn(form) {
    await signIn(form.elements.token.value);
    location.reload();
  },

  signOut: () => signOut().finally(() => location.assign("/")),
};
