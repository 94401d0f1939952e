// For React 19: `import type {} from "freshgate/jsx"`.
import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type { Attributes, ElementEvents, FreshgateElement } from "./freshgate.js";

type Listeners = { [K in keyof ElementEvents as `on${K}`]?: (event: ElementEvents[K]) => void };
type Settable = Partial<Attributes & Pick<FreshgateElement, "feed" | "config" | "range" | "knownAt" | "view">>;

export type FreshgateProps = DetailedHTMLProps<HTMLAttributes<FreshgateElement>, FreshgateElement> &
  Settable &
  Listeners;

declare module "react" {
  namespace JSX {
    interface IntrinsicElements {
      "freshgate-dashboard": FreshgateProps;
      "freshgate-chart": FreshgateProps;
      "freshgate-windows": FreshgateProps;
      "freshgate-value": FreshgateProps;
    }
  }
}
