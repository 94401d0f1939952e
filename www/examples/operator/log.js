// Every element passes on its feed's events, so listen on one of them.
const log = document.getElementById("log");
document.querySelector("freshgate-windows").addEventListener("freshgate-stale", ({ detail }) => {
  const textContent = `${new Date(detail.at).toLocaleTimeString()} ${detail.channel} went stale (${detail.reason})`;
  log.prepend(Object.assign(document.createElement("li"), { textContent }));
  log.children[8]?.remove();
});
