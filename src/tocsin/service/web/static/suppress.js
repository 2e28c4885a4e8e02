// The form that suppresses, with its count of the cases that a scope would cover.

import { api, author, markup } from "./session.js";
import { $ } from "./view.js";

const DAY_MS = 86400000;
const PAUSE_MS = 250;

export const cases = (count) => `${count.toLocaleString("en")} case${count === 1 ? "" : "s"}`;
const scopeInputs = (form) => [...form.querySelectorAll("[data-scope]")];

function scope(form) {
  const given = scopeInputs(form).filter((input) => input.value.trim());
  return Object.fromEntries(given.map((input) => [input.name, input.value]));
}

export function suppression(form) {
  const days = form.elements.days.value;
  const expires = days ? new Date(Date.now() + days * DAY_MS).toISOString() : null;
  return { ...scope(form), reason: form.elements.reason.value, expires, author: author() };
}

export async function openForm(caseId) {
  const form = $("form", await markup(`/forms/suppress${caseId ? `?case=${caseId}` : ""}`));
  const output = $("output", form);
  let pause;

  async function preview() {
    const asked = JSON.stringify(scope(form));
    const told = await api("POST", "/suppressions/preview", scope(form)).then(
      (found) => `Covers ${cases(found.cases)} in the store, and all to come: ${found.wording}.`,
      (error) => error.message,
    );
    if (asked === JSON.stringify(scope(form))) output.textContent = told;
  }

  function changed(input) {
    if (input?.name === "offer") {
      const offer = JSON.parse(input.value);
      for (const part of scopeInputs(form)) part.value = offer[part.name] ?? "";
    } else if (input?.matches("[data-scope]")) {
      for (const offer of form.querySelectorAll("[name=offer]")) offer.checked = false;
    } else return;
    output.textContent = "Counting…";
    clearTimeout(pause);
    pause = setTimeout(preview, PAUSE_MS);
  }

  form.addEventListener("input", (event) => changed(event.target));
  $("#suppress").replaceChildren(form);
  changed($("[name=offer]", form));
  $("#suppress").showModal();
}
