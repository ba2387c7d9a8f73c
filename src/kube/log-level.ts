import { ConfigMaps } from "../api/kinds.ts";
import { LOG_LEVELS } from "../runtime/log.ts";
import { Informer, type InformerPorts } from "./informer.ts";

const KEY = "loglevel.controller";

/** Follows the ConfigMap `config-logging`. Without a level there, the one at the start holds. */
export function followLogLevel(
  ports: InformerPorts,
  namespace: string,
  signal: AbortSignal,
): Promise<void> {
  const { log } = ports;
  const initial = log.level;
  const settings = new Informer(ConfigMaps, ports, {
    namespace,
    fieldSelector: "metadata.name=config-logging",
    isOptional: true,
  });
  settings.onChange((_, next) => {
    const wanted = next?.data?.[KEY]?.trim().toLowerCase() || initial;
    if (!LOG_LEVELS.some((each) => each === wanted))
      return log.error(
        { [KEY]: wanted },
        `the log level stays, as it must be one of ${LOG_LEVELS.join(", ")}`,
      );
    if (log.level === wanted) return;
    log.level = wanted;
    log.info({ [KEY]: wanted }, "changed the log level");
  });
  return settings.run(signal);
}
