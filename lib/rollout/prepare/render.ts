import { renderPatched } from '../../helm/post-render-release.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { OutdatedManifest } from '../../helm/render-error.ts';
import { render, type RenderContext, type RenderRequest } from '../../helm/render.ts';
import type { Chart } from '../../release/chart.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import type { RolloutContext } from '../context.ts';
import { moveToServedApis } from '../history/write.ts';

export function renderRequest(spec: ReleaseSpec, chart: Chart, action: 'install' | 'upgrade'): RenderRequest {
  const { target, values } = spec;
  return {
    action,
    target,
    chart,
    values,
    validateValues: spec[action].validateValues,
    reuseValues: spec.upgrade.reuseValues,
  };
}

/** The revision that a spec stands for: rendered by Helm, then post-rendered. It changes nothing. */
export function renderRevision(
  spec: ReleaseSpec,
  chart: Chart,
  action: 'install' | 'upgrade',
  context: RenderContext,
): Promise<HelmRelease> {
  const request = renderRequest(spec, chart, action);
  return spec.postRender ? renderPatched(request, spec.postRender, context) : render(request, context);
}

/** The same, after mending a baseline revision that Helm cannot read because it names an API that is gone. */
export async function renderOver(
  context: RolloutContext,
  { spec, action, baseline }: { spec: ReleaseSpec; action: 'install' | 'upgrade'; baseline?: number },
  chart: Chart,
): Promise<HelmRelease> {
  try {
    return await renderRevision(spec, chart, action, context);
  } catch (error) {
    if (!(error instanceof OutdatedManifest) || !baseline || !(await moveToServedApis(context, baseline))) throw error;
    return renderRevision(spec, chart, action, context);
  }
}
