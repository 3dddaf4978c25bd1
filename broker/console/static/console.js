// @ts-check
"use strict";

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("icebroker-theme") ?? "";

/** Whether the live form holds something that was typed. */
let unsaved = false;

function switchTheme() {
  const dark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.style.colorScheme = dark ? "light" : "dark";
  localStorage.setItem("icebroker-theme", root.style.colorScheme);
}

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLInputElement[]} typed as inputs, which have every member that is used here
 */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

/** Hides the fields that earlier ones rule out, as catalogForm.fill does, and then the sections with none left. */
function showApplicable() {
  for (const form of all("form[data-live]")) {
    /** @type {Record<string, string>} */
    const chosen = { backend: all("[name=backend]:is(:checked, [type=hidden])", form)[0].value };
    for (const field of all("[data-when]", form)) {
      field.hidden = !(field.dataset.when ?? "").split(" ").every((condition) => {
        const [name, wanted] = condition.split("=");
        return wanted.split(",").includes(chosen[name]);
      });
      for (const control of all("input, select, textarea", field)) {
        control.disabled = field.hidden;
        if (!field.hidden && (control.type !== "checkbox" || control.checked)) chosen[control.name] = control.value;
      }
    }
    for (const section of all("[data-section]", form)) section.hidden = !section.querySelector(".field:not([hidden])");
  }
}

function prepare() {
  showApplicable();
  const dialog = document.querySelector("dialog");
  dialog?.removeAttribute("open");
  dialog?.showModal();
  all("[aria-invalid], .report, main.alone #client-id")[0]?.focus();
  all("[aria-invalid]")[0]?.focus();
  // A reload must neither post the form again nor repeat its notice.
  const address = new URL(location.href);
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
  if (all(".catalog.checking").length > 0) setTimeout(finishChecks, 1000);
}

/** Replaces each card whose probe had not ended, and asks again while there is one. */
async function finishChecks() {
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  for (const card of all(".catalog.checking")) {
    const newer = all(".catalog:not(.checking)", fresh).find((other) => other.dataset.name === card.dataset.name);
    if (newer) card.replaceWith(newer);
  }
  if (all(".catalog.checking").length > 0 && all(".catalog", fresh).length > 0) setTimeout(finishChecks, 1000);
}

/**
 * Posts a form without leaving the page. The server never sends a secret back, so the ones that were typed move from
 * the old inputs to the new.
 * @param {HTMLFormElement} form
 * @param {HTMLElement} button
 */
async function submitLive(form, button) {
  const body = new URLSearchParams(/** @type {any} */ (new FormData(form, button)));
  const label = button.textContent;
  button.textContent = button.dataset.busy ?? label;
  form.inert = true;
  try {
    const answer = await fetch(location.href, { method: "POST", body });
    if (new URL(answer.url).pathname.endsWith("/sign-in")) return void (all("#session-ended")[0].hidden = false);
    if (answer.redirected) {
      unsaved = false;
      return location.assign(answer.url);
    }
    const main = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector("main");
    if (!main) throw new Error(`HTTP ${answer.status}`);
    for (const input of all("[data-secret]", main)) input.value = all(`#${input.id}`, form)[0]?.value ?? "";
    document.querySelector("main")?.replaceWith(main);
    if (!answer.ok) scrollTo(0, 0);
    prepare();
  } catch (error) {
    alert(`The broker did not answer: ${error}`);
  } finally {
    button.textContent = label;
    form.inert = false;
  }
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = all(`#${button.dataset.copy}`)[0];
  getSelection()?.selectAllChildren(source);
  // The clipboard API exists only over HTTPS and on localhost.
  await (navigator.clipboard?.writeText(source.textContent ?? "") ?? document.execCommand("copy"));
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

addEventListener("DOMContentLoaded", prepare);
addEventListener("change", ({ target }) => {
  showApplicable();
  if (target instanceof HTMLSelectElement && target.matches("[data-submit]")) target.form?.requestSubmit();
});
addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLElement && target.closest("[data-live] fieldset"))) return;
  unsaved = true;
  all(".report")[0]?.remove(); // it was about other settings
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("submit", (event) => {
  if (!(event.target instanceof HTMLFormElement && event.target.matches("[data-live]") && event.submitter)) return;
  event.preventDefault();
  submitLive(event.target, event.submitter);
});
addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-theme]")) switchTheme();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.matches("input, select, textarea")) return;
  event.preventDefault();
  all("#search")[0]?.focus();
});
