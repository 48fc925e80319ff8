import { CloudOff } from "lucide-react";
import { type ComponentType, lazy, Suspense } from "react";
import { Button } from "./buttons";
import { Empty, Loading } from "./states";

/** Returns a component whose code is fetched when it is first shown. */
export function onDemand<Props extends object>(load: () => Promise<ComponentType<Props>>) {
  const Loaded = lazy<ComponentType<Props>>(async () => ({ default: await load().catch(() => NotLoaded) }));
  return (props: Props) => (
    <Suspense fallback={<Loading />}>
      <Loaded {...props} />
    </Suspense>
  );
}

function NotLoaded() {
  return (
    <Empty icon={CloudOff} title="This part of the page could not be loaded">
      The server is out of reach, or has been upgraded. Your edits are kept.
      <Button onClick={() => location.reload()}>Reload the page</Button>
    </Empty>
  );
}
