import type { Duration, RemovalPolicy } from 'aws-cdk-lib';
import type { Asset } from 'aws-cdk-lib/aws-s3-assets';

/** The options of the CDK's `addHelmChart`, and a few more. */
export interface ReleaseProps {
  /** A name in `repository`, the URL of an archive, or an `oci://` reference. Give this or `chartAsset`. */
  readonly chart?: string;
  /** A Helm repository's URL, or a chart's whole `oci://` address. helmq is given the right to pull one in ECR. */
  readonly repository?: string;
  /** A version or a range. By default the newest, whenever the release changes. */
  readonly version?: string;
  /** A chart's folder, or a packaged chart. It may pack to 1 MiB. */
  readonly chartAsset?: Asset;
  /** The Helm release's name. By default the chart's, so that renaming the construct does not change it. */
  readonly release?: string;
  /** By default `default`. */
  readonly namespace?: string;
  /** By default true. */
  readonly createNamespace?: boolean;

  /** They may hold tokens. They end up in the template and in the resource, so keep secrets in `valuesSecrets`. */
  readonly values?: object;
  /** Kubernetes Secrets in the release's namespace, whose keys each hold values as YAML. They win over `values`. */
  readonly valuesSecrets?: { readonly name: string; readonly keys: string[] }[];
  /** A Secret in the release's namespace, with the `username` and `password` for `repository`. */
  readonly authSecret?: string;
  /** A Secret in the release's namespace, with the `.dockerconfigjson` for a registry. */
  readonly dockerRegistrySecret?: string;

  /** Wait until the objects are ready and Jobs are complete. */
  readonly wait?: boolean;
  /** For each hook, for the wait, and for a release that is blocked. By default 5 minutes, and at most an hour. */
  readonly timeout?: Duration;
  /** Wait, and roll a failed upgrade back at once. */
  readonly atomic?: boolean;
  /** Install nothing from the chart's `crds/`. */
  readonly skipCrds?: boolean;
  /** Take over objects that exist and belong to no release, or to another. */
  readonly takeOwnership?: boolean;
  /** What to do when someone changes the release's objects. By default nothing. */
  readonly drift?: 'warn' | 'repair';
  /** With `RETAIN`, removing the construct leaves the release and its resource. By default `DESTROY`. */
  readonly removalPolicy?: RemovalPolicy;
}
