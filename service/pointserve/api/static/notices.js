// Progress and errors. They lie over the picture, which never scrolls away.

import { $ } from "./dom.js";

/** Run `work` with a progress bar, whose Cancel button aborts `controller`. */
export async function withProgress(name, controller, work) {
  const notice = $("transfer").content.firstElementChild.cloneNode(true);
  const bar = notice.querySelector("progress");
  const onProgress = (doing, share) => {
    notice.querySelector("span").textContent = `${doing} ${name}…`;
    if (Number.isFinite(share)) bar.value = share;
    else bar.removeAttribute("value");
  };
  onProgress("Starting on", NaN);
  notice.querySelector("button").onclick = () => controller.abort();
  $("notices").append(notice);
  try {
    const result = await work({ signal: controller.signal, onProgress });
    controller.signal.throwIfAborted();
    return result;
  } finally {
    notice.remove();
  }
}

export function showError(text, retry = null) {
  $("error").hidden = false;
  $("error-text").textContent = text;
  Object.assign($("retry"), { hidden: !retry, onclick: retry });
}

export function askForKey(retry) {
  $("key-form").hidden = false;
  $("key").select();
  $("key-form").onsubmit = (event) => {
    event.preventDefault();
    $("key-form").hidden = true;
    retry();
  };
}

export function clearError() {
  $("error").hidden = true;
}

$("dismiss").onclick = clearError;
