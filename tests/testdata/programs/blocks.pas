{ Only the main block calls goal, and afterwards can only follow it. }
program blocks;
{$mode objfpc}{$H+}
uses {$ifdef LIBC}cthreads,{$endif} sysutils;

procedure goal;
begin
  writeln('GOAL');
end;

procedure afterwards;
begin
  writeln('done');
end;

var line: string;
begin
  readln(line);
  try
    if length(line) < 2 then raise Exception.Create('short');
    if (line[1] = 'g') and (line[2] = 'o') then goal;
  except
    on e: Exception do writeln(e.Message);
  end;
  afterwards;
end.
