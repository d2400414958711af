// usage: drain_sqlserver HOST:PORT USER DATABASE QUERY, with the password in SQLCMDPASSWORD
// Fetches the rows of a query with db-lib, set up as inlet sets it up, and discards them.
#include <sybdb.h>

#include <cstdio>
#include <cstdlib>

int main(int count, char** arguments) {
  const char* password = std::getenv("SQLCMDPASSWORD");
  if (count != 5 || password == nullptr) return 2;
  dbinit();
  dberrhandle([](DBPROCESS*, int, int, int, char* text, char*) {
    std::fprintf(stderr, "%s\n", text);
    return INT_EXIT;
  });
  LOGINREC* login = dblogin();
  dbsetlname(login, arguments[2], DBSETUSER);
  dbsetlname(login, password, DBSETPWD);
  dbsetlname(login, arguments[3], DBSETDBNAME);
  dbsetlname(login, "UTF-8", DBSETCHARSET);
  dbsetllong(login, 32'767, DBSETPACKET);
  dbsetlversion(login, DBVERSION_74);
  DBPROCESS* process = dbopen(login, arguments[1]);
  if (process == nullptr || dbcmd(process, arguments[4]) != SUCCEED || dbsqlexec(process) != SUCCEED ||
      dbresults(process) != SUCCEED)
    return 1;
  STATUS status = REG_ROW;
  while (status == REG_ROW) status = dbnextrow(process);
  const bool has_read = status == NO_MORE_ROWS && dbcount(process) > 0;
  dbclose(process);
  return has_read ? 0 : 1;
}
