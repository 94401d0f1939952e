// The milliseconds from navigation to the first chart with its history in it. Run with a URL, it prints them.
import { launch } from "../tests/browser/harness.js";

export async function firstChart(page, url) {
  await page.addInitScript(() => {
    const real = CanvasRenderingContext2D.prototype.putImageData;
    CanvasRenderingContext2D.prototype.putImageData = function (...args) {
      const isLoaded = this.canvas.closest(".chart") && !this.canvas.getRootNode().querySelector(".chip.busy");
      globalThis.firstChartAt ??= isLoaded ? performance.now() : undefined;
      return real.apply(this, args);
    };
  });
  await page.goto(url);
  return (await page.waitForFunction(() => globalThis.firstChartAt)).jsonValue();
}

if (process.argv[1] === import.meta.filename) {
  const chromium = await launch();
  console.log(Math.round(await firstChart(await chromium.newPage(), process.argv[2])));
  await chromium.close();
}
