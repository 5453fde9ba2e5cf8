import type { Pace } from '../../reconcile/services.ts';
import type { Place, Places } from './places.ts';

// A healthy API server answers well within these, and few charts take as long to render.
export const slowCommandMs = 500;
const slowPassMs = 2000;
const slowRenderMs = 2000;

/** Lends a pass's place to the next message once the pass is mostly waiting. Renders keep a limit of their own. */
export function paceOf(pass: Place, renders: Places): Pace {
  let spentMs = 0;
  return async (command, work) => {
    const render = command === 'render' ? await renders.take() : undefined;
    const markSlow = (): void => {
      render?.markSlow();
      pass.markSlow();
    };
    const startedAt = performance.now();
    const patienceMs = render ? slowRenderMs : Math.min(slowCommandMs, Math.max(0, slowPassMs - spentMs));
    const timer = setTimeout(markSlow, patienceMs);
    try {
      return await work();
    } finally {
      clearTimeout(timer);
      if (render) render.leave();
      else spentMs += performance.now() - startedAt;
    }
  };
}
