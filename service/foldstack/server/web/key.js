// The API key, which is kept for this tab only, and only once the service has accepted it.

const PROBLEMS = { 401: "That key was refused.", 403: "That key may only predict. This page needs a full one." };

const dialog = document.querySelector("#key-dialog");
const [input, note, forget] = ["#key", "#key-note", "#key-forget"].map((id) => dialog.querySelector(id));
let asking = null;
let isDeclined = false;

export const currentKey = () => sessionStorage.getItem("key");
export const lacksAKey = () => isDeclined;

dialog.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const key = input.value.trim();
  const reply = await fetch("jobs?limit=1", { headers: { authorization: `Bearer ${key}` } }).catch(() => null);
  if (!dialog.open) return;
  if (reply?.ok) {
    sessionStorage.setItem("key", key);
    dialog.close("accepted");
  } else {
    note.textContent = PROBLEMS[reply?.status] ?? "The service did not answer, so the key could not be checked.";
    input.select();
  }
};
dialog.querySelector("#key-cancel").onclick = () => dialog.close();
// What was typed or shown under the key goes with it.
forget.onclick = () => (sessionStorage.clear(), location.reload());

// Resolves to whether a new key was accepted.
export function changeKey(status) {
  asking ??= new Promise((resolve) => {
    note.textContent = PROBLEMS[status] ?? "It is kept only in this tab.";
    forget.hidden = !currentKey();
    dialog.returnValue = "";
    dialog.showModal();
    dialog.onclose = () => {
      if (dialog.returnValue) isDeclined = false;
      input.value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
  });
  return asking;
}

// Requests that are refused together share one question, which is not put again after Cancel.
export async function askForKey(status) {
  isDeclined ||= !(await changeKey(status));
  return !isDeclined;
}
