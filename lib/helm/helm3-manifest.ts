import type { HelmRelease } from './release.ts';

const separator = '\n---\n';

/**
 * The revision as Helm 3 renders it, with no blank space at the end of a document. operator-sdk compares the stored
 * manifest with its own render as text, and would upgrade a release that is handed back with Helm 4's.
 */
export function trimmedAsHelm3(release: HelmRelease): HelmRelease {
  const { manifest, hooks } = release;
  const documents = manifest?.split(separator).map((document) => document.trimEnd());
  return {
    ...release,
    manifest: manifest && `${documents?.join(separator)}\n`,
    hooks: hooks?.map((hook) => ({ ...hook, manifest: hook.manifest.trimEnd() })),
  };
}
