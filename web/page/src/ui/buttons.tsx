import type { LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

type Props = ComponentProps<"button"> & { icon?: LucideIcon };

export function Button({ icon: Icon, className = "", children, ...rest }: Props) {
  return (
    <button type="button" className={`button ${className}`} {...rest}>
      {Icon && <Icon />}
      {children && <span>{children}</span>}
    </button>
  );
}

export function IconButton({ label, className = "", ...rest }: Props & { label: string }) {
  return <Button className={`quiet square ${className}`} aria-label={label} title={label} {...rest} />;
}
