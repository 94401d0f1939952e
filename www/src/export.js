const CAPTION_HEIGHT = 26;

/**
 * Stacks the grid and the charts, each under its legend, below the status line.
 * @param {HTMLElement} root
 * @returns {Promise<Blob>}
 */
export function picture(root) {
  const words = (/** @type {Element} */ element) => element.textContent?.replace(/\s+/g, " ").trim() ?? "";
  const parts = [...root.querySelectorAll(".status, .banner .advice, .legend .entry, .plot canvas, .verdict")];
  const canvases = [...root.querySelectorAll("canvas")];
  if (!canvases.length) return Promise.reject(new Error("There is no chart to draw; leave the table view first."));
  const ratio = canvases[0].width / canvases[0].clientWidth;
  const heightOf = (/** @type {Element} */ part) =>
    part instanceof HTMLCanvasElement ? part.clientHeight : CAPTION_HEIGHT;

  const sheet = document.createElement("canvas");
  sheet.width = canvases[0].width;
  sheet.height = Math.ceil(parts.reduce((sum, part) => sum + heightOf(part), 0) * ratio);
  const context = /** @type {CanvasRenderingContext2D} */ (sheet.getContext("2d"));
  const style = getComputedStyle(root);
  context.fillStyle = style.getPropertyValue("--surface");
  context.fillRect(0, 0, sheet.width, sheet.height);
  context.font = `${13 * ratio}px ${style.fontFamily}`;
  const write = (/** @type {string} */ text, /** @type {number} */ top, colour = style.color) => {
    context.fillStyle = colour;
    context.fillText(text, 52 * ratio, top * ratio, sheet.width - 60 * ratio);
  };
  let top = 0;
  for (const part of parts) {
    if (part instanceof HTMLCanvasElement) {
      context.drawImage(part, 0, Math.round(top * ratio));
      for (const name of part.parentElement?.querySelectorAll("span.row-name") ?? []) {
        write(words(name), top + /** @type {HTMLElement} */ (name).offsetTop + 12);
      }
    } else {
      const swatch = part.querySelector(".swatch");
      write(words(part), top + 18, swatch ? getComputedStyle(swatch).backgroundColor : undefined);
    }
    top += heightOf(part);
  }
  return new Promise((resolve, reject) =>
    sheet.toBlob((blob) => (blob ? resolve(blob) : reject(new Error("The picture is too large.")))),
  );
}

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}
