import "@fontsource-variable/inter/wght.css";
import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/pages.css";
import "./styles/desk.css";
import "./styles/overlays.css";
import "./styles/contents.css";
import "./styles/map.css";

import { render } from "preact";

import { App } from "./App";
import { followAddress } from "./desk/address";
import { restoreLayout } from "./desk/layout";
import { connect } from "./pool/socket";

connect();
void restoreLayout().then(followAddress);
const root = document.getElementById("panel");
if (root) render(<App />, root);
