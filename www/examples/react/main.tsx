import "freshgate";
import type {} from "freshgate/jsx";
import { StrictMode, useState } from "react";
import { createRoot } from "react-dom/client";

const src = new URLSearchParams(location.search).get("src") ?? "demo";

function Pump() {
  const [channel, setChannel] = useState("vibration");
  const [released, setReleased] = useState<number>();
  return (
    <>
      <select aria-label="Signal" value={channel} onChange={(event) => setChannel(event.target.value)}>
        <option>vibration</option>
        <option>flow</option>
      </select>
      <freshgate-chart
        src={src}
        channels={`gateway-1/${channel}`}
        span="15m"
        onfreshgate-ready={(event) => setReleased(event.detail.end)}
      />
      {released && <p>Complete up to {new Date(released).toLocaleTimeString()}</p>}
    </>
  );
}

createRoot(document.querySelector("main")!).render(
  <StrictMode>
    <Pump />
  </StrictMode>,
);
