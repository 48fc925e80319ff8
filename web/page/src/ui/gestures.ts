// One gesture acts once. The second press of a double click or tap is dropped before any handler sees it, because
// the first may have put another control under the pointer. This covers every screen. To let a button take quick
// clicks in a row, give it `data-repeats`.

const doubleMs = 500;
const nearPixels = { mouse: 6, touch: 24 };

const typing = "textarea, input:is(:not([type]), [type=text], [type=search], [type=email], [type=url], [type=number])";
const acting = "button, a";

interface Press {
  readonly target: Element;
  readonly x: number;
  readonly y: number;
  readonly reach: number;
}

function pressOf(event: MouseEvent): Press {
  const reach = (event as PointerEvent).pointerType === "touch" ? nearPixels.touch : nearPixels.mouse;
  return { target: event.target as Element, x: event.clientX, y: event.clientY, reach };
}

function isNear(a: Press, b: Press): boolean {
  return Math.hypot(a.x - b.x, a.y - b.y) <= Math.max(a.reach, b.reach);
}

/** Whether a second press only selects text, switches something back, or repeats what is meant to be repeated. */
function isHarmless(first: Element, second: Element): boolean {
  const control = second.closest(acting);
  if (!control) {
    return first === second || second.matches(typing);
  }
  return control.matches("[data-repeats], [aria-expanded]") && (control.contains(first) || !first.isConnected);
}

export function guardGestures(): void {
  let pressed: Press | undefined;
  /** The last click that was let through. */
  let clicked: (Press & { time: number }) | undefined;
  let dropping = false;
  const on = <Name extends keyof WindowEventMap>(name: Name, listener: (event: WindowEventMap[Name]) => void) =>
    addEventListener(name, listener, { capture: true });
  const drop = (event: Event) => {
    if (dropping) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  };

  on("pointerdown", (event) => {
    pressed = pressOf(event);
    const isSecond = !!clicked && event.timeStamp - clicked.time < doubleMs && isNear(clicked, pressed);
    dropping = isSecond && !isHarmless(clicked?.target as Element, pressed.target);
    if (dropping) {
      event.stopImmediatePropagation();
    }
  });
  on("mousedown", (event) => {
    // The system may allow a longer time for a double click.
    dropping ||= event.detail === 2 && !!clicked && !isHarmless(clicked.target, event.target as Element);
    drop(event);
  });
  on("click", (event) => {
    // A click that no press began comes from the keyboard, a label or a script.
    if (pressed && event.detail > 0) {
      drop(event);
      if (!dropping) {
        clicked = isNear(pressed, pressOf(event)) ? { ...pressed, time: event.timeStamp } : undefined;
      }
      pressed = undefined;
    }
  });
  on("input", ({ target }) => {
    clicked = (target as Element).matches(typing) ? undefined : clicked;
  });
  on("keydown", (event) => {
    clicked = undefined;
    // A key that is held down would press a button again, or the one that gets the focus next.
    const presses = event.key === "Enter" || event.key === " ";
    if (event.repeat && presses && (event.target as Element).matches(`:is(${acting}):not([data-repeats])`)) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  });
}
