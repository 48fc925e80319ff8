import { useQuery } from "@tanstack/react-query";
import { Bell } from "lucide-react";
import { Link } from "wouter";
import { useAccount } from "../account";

/** The home channel refreshes the queries under this key. */
export const inboxKey = ["inbox"];

/** The link to the inbox, with the number of unread notifications while that is known. */
export function InboxBell() {
  const { client } = useAccount();
  const { data, isError } = useQuery({
    queryKey: [...inboxKey, "count"],
    queryFn: () => client.api.notification.listNotifications({ unreadOnly: true, pageSize: 1 }),
  });
  const unread = isError ? 0 : (data?.unreadCount ?? 0);
  const label = unread ? `Inbox: ${unread} unread` : "Inbox";
  return (
    <Link href="/inbox" className="button quiet square" aria-label={label} title={label}>
      <Bell />
      {unread > 0 && <span className="unread-count">{unread > 99 ? "99+" : unread}</span>}
    </Link>
  );
}
