// The API key, which is kept for this tab only.

const dialog = document.querySelector("dialog");
const input = document.querySelector("#key");
let asking = null;

export const currentKey = () => sessionStorage.getItem("key");

// Resolves to whether a key was given. Requests that are refused together share one question.
export function askForKey(reason = "It is kept only in this tab.") {
  document.querySelector("#key-note").textContent = reason;
  asking ??= new Promise((resolve) => {
    dialog.returnValue = "";
    dialog.showModal();
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem("key", input.value.trim());
      input.value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
  });
  return asking;
}
