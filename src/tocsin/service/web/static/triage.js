// Keys, clicks and forms, bound to actions.

import { actions } from "./actions.js";
import { signIn } from "./session.js";
import { $, current, here, isShown, refresh, say, select, show } from "./view.js";

const KEYS = {
  j: "next", k: "previous", o: "open", q: "back", "]": "nextPage", "[": "previousPage",
  t: "markTrue", f: "markFalse", r: "reopen", u: "undo", n: "note", s: "suppress",
  "/": "find", "?": "help",
};

// One thing at a time, or a second press would judge a case that has not been shown yet.
async function attempt(work, form) {
  if (document.body.ariaBusy === "true") return;
  const problem = form && $(".problem", form);
  if (problem) problem.textContent = "";
  document.body.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (problem?.checkVisibility()) problem.textContent = error.message;
    else if (error.status === 401) location.reload();
    else say(error.message, { isError: true });
  } finally {
    document.body.ariaBusy = "false";
  }
}

addEventListener("keydown", (event) => {
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (isChord && event.key === "Enter") return event.target.form?.requestSubmit();
  if (event.key === "Escape" && event.target.closest("[role=search]")) event.target.blur();
  const name = KEYS[event.key];
  const isTyping = event.target.matches("input, textarea, select") || $("dialog[open], .door");
  if (!name || isTyping || localStorage.getItem("keysOff")) return;
  // On many keyboards, a bracket takes AltGr.
  if (isChord && !event.getModifierState("AltGraph")) return;
  event.preventDefault();
  if (!event.repeat || name === "next" || name === "previous") attempt(actions[name]);
});

addEventListener("click", (event) => {
  const button = event.target.closest("button[data-do]");
  if (button) return attempt(() => actions[button.dataset.do](button));
  const address = event.target.closest("a[href^='/']")?.getAttribute("href");
  if (!address) return select(event.target.closest("tr[data-item]"));
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  show(address).catch((error) => attempt(() => Promise.reject(error)));
});

addEventListener("focusin", (event) => select(event.target.closest?.("tr[data-item]")));

addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => actions[event.target.dataset.do](event.target), event.target);
});

addEventListener("change", (event) => {
  if (event.target.name === "order") event.target.form.requestSubmit();
});

addEventListener("popstate", () => {
  if (location.hash.startsWith("#code=")) location.reload();
  else if (!isShown()) attempt(() => show(here(), { item: current()?.dataset.item }));
});

// A tab that was left open overnight must not show yesterday's queue.
addEventListener("visibilitychange", () => {
  const isIdle = !$("dialog[open], input:focus");
  if (!document.hidden && isIdle && $("[data-queue]")) attempt(refresh);
});

for (const input of document.querySelectorAll("[data-keep]")) {
  const property = input.type === "checkbox" ? "checked" : "value";
  input[property] = localStorage.getItem(input.dataset.keep) ?? "";
  input.oninput = () => localStorage.setItem(input.dataset.keep, input[property] || "");
}

// A browser's own request has no session, so it was given the door. Ask again with one.
async function enter() {
  const code = location.hash.match(/^#code=(.+)/)?.[1];
  const door = $(".door form");
  if (code) {
    history.replaceState(null, "", here());
    await signIn(code).catch((error) => ($(".problem", door).textContent = error.message));
  }
  try {
    if (localStorage.getItem("session")) return await show(here());
  } catch (error) {
    if (error.status !== 401) return show("/").finally(() => say(error.message, { isError: true }));
    localStorage.removeItem("session");
  }
  door.hidden = false;
  door.elements.token.focus();
}

attempt(enter);
