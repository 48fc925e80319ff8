import type { Status } from "@boardlog/client";
import { ServerRole } from "@boardlog/client/api";
import { Building2, Gauge, KeyRound, LogOut, Search } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link, useLocation } from "wouter";
import { useAccount } from "../account";
import { useCurrent } from "../cell";
import { useHomeChannel } from "../home/channel";
import { InboxBell } from "../inbox/bell";
import logo from "../logo.svg";
import { messageOf } from "../messages";
import { Avatar } from "../ui/chips";
import { MenuItem, Popover } from "../ui/layers";
import { Connection } from "./connection";
import { theme, themes } from "./theme";
import { toast } from "./toast";

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · boardlog`;
  }, [title]);
}

/** The bar at the top of every screen. */
export function Header({ status, children }: { status: Status | undefined; children?: ReactNode }) {
  return (
    <header className="header">
      <Link href="/" className="brand" aria-label="boardlog: your boards">
        <img src={logo} alt="" width={26} height={26} />
        <span>boardlog</span>
      </Link>
      {children}
      <div className="row push">
        <Connection status={status} />
        <Link href="/search" className="button quiet square" aria-label="Search all boards" title="Search all boards">
          <Search />
        </Link>
        <InboxBell />
        <AccountMenu />
      </div>
    </header>
  );
}

/** The layout of every screen except the board screen. */
export function PlainScreen({ title, children }: { title: string; children: ReactNode }) {
  useTitle(title);
  return (
    <>
      <Header status={useHomeChannel()} />
      <main className="scrolls">
        <div className="page">{children}</div>
      </main>
    </>
  );
}

function AccountMenu() {
  const { user, signOut } = useAccount();
  const chosen = useCurrent(theme);
  const [, navigate] = useLocation();
  const trigger = (
    <button type="button" className="button quiet square" aria-label="Account">
      <Avatar userId={user.id} />
    </button>
  );
  return (
    <Popover label="Account" trigger={trigger}>
      <div className="menu-note">
        <strong>{user.name}</strong>
        <div className="muted">{user.email}</div>
      </div>
      <fieldset className="segments" aria-label="Theme">
        {themes.map((name) => (
          <button key={name} type="button" aria-pressed={name === chosen} onClick={() => theme.set(name)}>
            {name}
          </button>
        ))}
      </fieldset>
      <MenuItem icon={Building2} onClick={() => navigate("/workspaces")}>
        Workspaces
      </MenuItem>
      <MenuItem icon={KeyRound} onClick={() => navigate("/tokens")}>
        Tokens
      </MenuItem>
      {user.role > ServerRole.USER && (
        <MenuItem icon={Gauge} onClick={() => navigate("/operations")}>
          Operations
        </MenuItem>
      )}
      <MenuItem icon={LogOut} onClick={() => signOut().catch((error) => toast(`Not signed out. ${messageOf(error)}`))}>
        Sign out
      </MenuItem>
    </Popover>
  );
}
