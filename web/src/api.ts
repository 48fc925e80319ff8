// The API's generated messages, enums and services.

export * from "./gen/boardlog/v1/admin_service_pb.js";
export * from "./gen/boardlog/v1/audit_service_pb.js";
export * from "./gen/boardlog/v1/backup_service_pb.js";
export * from "./gen/boardlog/v1/board_service_pb.js";
export * from "./gen/boardlog/v1/commands_pb.js";
export * from "./gen/boardlog/v1/errors_pb.js";
export * from "./gen/boardlog/v1/events_pb.js";
export * from "./gen/boardlog/v1/import_service_pb.js";
export * from "./gen/boardlog/v1/invitation_service_pb.js";
export * from "./gen/boardlog/v1/notification_service_pb.js";
export * from "./gen/boardlog/v1/options_pb.js";
export * from "./gen/boardlog/v1/presence_service_pb.js";
export * from "./gen/boardlog/v1/query_service_pb.js";
export * from "./gen/boardlog/v1/records_pb.js";
export * from "./gen/boardlog/v1/recovery_service_pb.js";
export * from "./gen/boardlog/v1/replay_service_pb.js";
export * from "./gen/boardlog/v1/reports_pb.js";
export * from "./gen/boardlog/v1/rule_service_pb.js";
export * from "./gen/boardlog/v1/socket_pb.js";
export * from "./gen/boardlog/v1/subscription_service_pb.js";
export * from "./gen/boardlog/v1/tenant_service_pb.js";
export * from "./gen/boardlog/v1/user_service_pb.js";
export * from "./gen/boardlog/v1/workspace_service_pb.js";
