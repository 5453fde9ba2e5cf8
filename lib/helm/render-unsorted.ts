import { mkdir, readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ReleaseError } from '../failures/failure.ts';
import { type ManifestObject, parseManifest } from './manifest.ts';
import type { HelmRelease } from './release.ts';
import { render, type RenderContext, type RenderRequest } from './render.ts';
import { inScratchFolder } from './scratch.ts';

export interface Unsorted {
  /** It has no manifest and no hooks yet. */
  release: HelmRelease;
  /** Hooks and objects alike, template by template. */
  items: ManifestObject[];
}

const sourceAnnotation = 'postrenderer.helm.sh/postrender-filename';

/** Keeps what Helm gives a post-renderer, and gives back only a comment, since Helm refuses empty output. */
const script = '/bin/cat >"$HELM_PLUGIN_DIR/output" && echo "#"';
const plugin = {
  apiVersion: 'v1',
  name: 'keep',
  version: '1.0.0',
  type: 'postrenderer/v1',
  runtime: 'subprocess',
  runtimeConfig: { platformCommand: [{ command: '/bin/sh', args: ['$HELM_PLUGIN_DIR/script'] }] },
};

/**
 * Renders as far as Helm gets before a post-renderer: it has neither dropped unknown hooks nor looked up any kind.
 * Undefined if the output is malformed, which a plain render explains better.
 */
export function renderUnsorted(request: RenderRequest, context: RenderContext): Promise<Unsorted | undefined> {
  return inScratchFolder(async (plugins) => {
    const folder = join(plugins, plugin.name);
    await mkdir(folder);
    await writeFile(join(folder, 'plugin.yaml'), JSON.stringify(plugin));
    await writeFile(join(folder, 'script'), script);
    const release = await render({ ...request, postRenderer: { plugins, name: plugin.name } }, context).catch(
      (error: unknown) => {
        if (error instanceof ReleaseError && error.message.startsWith('error merging manifests')) return undefined;
        throw error;
      },
    );
    if (!release) return undefined;
    const output = join(folder, 'output');
    const { maxRenderOutputMib } = context.settings;
    if ((await stat(output)).size > maxRenderOutputMib * 2 ** 20) {
      const limit = `output limit of ${maxRenderOutputMib} MiB (--max-render-output-mib)`;
      throw new ReleaseError('Permanent', `rendering the chart passed the ${limit}`, { trait: 'costly' });
    }
    const items = readable(await readFile(output, 'utf8'))?.map(withSource);
    // Helm's note of the template is lost in an object that has `metadata` twice.
    return items?.every(({ source }) => source) ? { release, items } : undefined;
  });
}

function readable(manifest: string): ManifestObject[] | undefined {
  try {
    return parseManifest(manifest);
  } catch {
    return undefined;
  }
}

function withSource({ object, listAnnotations }: ManifestObject): ManifestObject {
  const { annotations: all, ...metadata } = object.metadata;
  const { [sourceAnnotation]: source = listAnnotations?.[sourceAnnotation], ...annotations } = all ?? {};
  const hasOthers = Object.keys(annotations).length > 0;
  return { source, object: { ...object, metadata: hasOthers ? { ...metadata, annotations } : metadata } };
}
